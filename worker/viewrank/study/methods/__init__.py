"""The kinds of ranker, one to a file, behind the interface of `base.py`."""

from viewrank.arrays import Floats, Ints
from viewrank.spec.protocol import Method, Protocol
from viewrank.study.methods.base import Learner
from viewrank.study.methods.given import Given
from viewrank.study.methods.kernel import Kernel
from viewrank.study.methods.landmarks import Landmarks
from viewrank.study.methods.logistic import Logistic
from viewrank.study.methods.trees import Trees

KINDS: dict[str, type[Learner]] = {"kernel": Kernel, "logistic": Logistic, "trees": Trees, "given": Given}


def learner_for(method: Method, training: Floats, hash_rank: Ints, protocol: Protocol) -> Learner:
    kind = KINDS[method.ranker]
    if method.ranker == "kernel" and protocol.landmarks and len(training) > protocol.landmarks.past:
        kind = Landmarks
    return kind(training, protocol, hash_rank)
