"""The kinds of ranker, one to a file, behind the interface of `base.py`."""

from viewrank.arrays import Floats
from viewrank.spec.protocol import Method, Protocol
from viewrank.study.methods.base import Learner
from viewrank.study.methods.kernel import Kernel
from viewrank.study.methods.logistic import Logistic

KINDS: dict[str, type[Learner]] = {"kernel": Kernel, "logistic": Logistic}


def learner_for(method: Method, training: Floats, protocol: Protocol) -> Learner:
    return KINDS[method.ranker](training, protocol)
