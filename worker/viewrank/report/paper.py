"""A methods paragraph for a paper, written from the registered spec, with the works that it cites."""

from collections.abc import Iterator

from viewrank.report import words
from viewrank.report.results import Results
from viewrank.report.table import counted, latex_text, listed

# By the text that cites each.
REFERENCES = {
    "Cutri et al. 2013": "Cutri, R. M., et al. 2013, VizieR Online Data Catalog, II/328",
    "Efron 1979": "Efron, B. 1979, Annals of Statistics, 7, 1",
    "Elia et al. 2021": "Elia, D., et al. 2021, MNRAS, 504, 2742",
    "Friedman 2001": "Friedman, J. H. 2001, Annals of Statistics, 29, 1189",
    "Górski et al. 2005": "Górski, K. M., et al. 2005, ApJ, 622, 759",
    "Hartigan 1969": "Hartigan, J. A. 1969, Journal of the American Statistical Association, 64, 1303",
    "Mainzer et al. 2014": "Mainzer, A., et al. 2014, ApJ, 792, 30",
    "Rathborne et al. 2016": "Rathborne, J. M., et al. 2016, PASA, 33, e030",
    "Roberts et al. 2017": "Roberts, D. R., et al. 2017, Ecography, 40, 913",
    "Saunders et al. 1998": "Saunders, C., Gammerman, A., & Vovk, V. 1998, Proc. 15th ICML, 515",
    "Troyanskaya et al. 2001": "Troyanskaya, O., et al. 2001, Bioinformatics, 17, 520",
    "Williams & Seeger 2001": (
        "Williams, C. K. I., & Seeger, M. 2001, Advances in Neural Information Processing Systems, 13, 682"
    ),
}


def methods_paragraph(results: Results, version: str, checked: list[str]) -> str:
    """`checked` says what the checker did and what it did not."""
    opening = f"We compared an embedding with plain baselines using viewrank {version}."
    parts = (_sample(results), _folds(results), _methods(results), _verdict(results), checked)
    return " ".join([opening, *(sentence for part in parts for sentence in part)])


def references_of(paragraph: str) -> list[str]:
    return [reference for citation, reference in REFERENCES.items() if citation in paragraph]


def methods_latex(paragraph: str, stamp: str) -> bytes:
    items = (rf"\bibitem{{viewrank{n}}} {latex_text(own)}" for n, own in enumerate(references_of(paragraph), 1))
    lines = [f"% {stamp}", latex_text(paragraph), "", r"\begin{thebibliography}{99}", *items, r"\end{thebibliography}"]
    return "".join(f"{line}\n" for line in lines).encode()


def _sample(results: Results) -> Iterator[str]:
    study = results.comparison.study
    yield f"The {'SIMULATED ' * study.simulated}sample is {words.subject(results)}"
    if study.source == "catalogues":
        yield (
            "The inputs have the columns of the Hi-GAL (Elia et al. 2021), MALT90 (Rathborne et al. 2016), "
            "AllWISE (Cutri et al. 2013) and NEOWISE (Mainzer et al. 2014) catalogues."
        )
    if joins := [
        f"`{join.file}` " + (f"(the nearest source within {join.radius_arcsec:g} arcsec)" if not join.key else "by key")
        for join in results.joins.values()
    ]:
        yield f"We matched it to {listed(joins, most=len(joins))}, keeping objects with no counterpart."


def _folds(results: Results) -> Iterator[str]:
    yield "We used spatially blocked cross-validation (Roberts et al. 2017)."
    yield from (own.replace("HEALPix cells", "HEALPix (Górski et al. 2005) cells") for own in words.sky_rule(results))


def _methods(results: Results) -> Iterator[str]:
    protocol = results.protocol
    deciding = [method for method in protocol.comparison.methods if method.role in ("candidate", "baseline")]
    yield from words.contenders(results)
    if rank := protocol.rank_of(deciding[0]):
        yield f"The embedding comes from an iterated SVD of rank {rank} that fills the gaps (Troyanskaya et al. 2001)."
    rankers = listed((f"`{method.name}` by {words.RANKERS[method.ranker]}" for method in deciding), most=len(deciding))
    yield f"The methods rank objects as follows, with the classes weighted equally in training: {rankers}."
    yield "The kernel is Gaussian (Saunders et al. 1998)."
    if (rule := protocol.landmarks) and any(
        fold.training_positive + fold.training_negative > rule.past for fold in results.comparison.folds
    ):
        yield f"Past {rule.past:,} training labels it uses {rule.count:,} landmarks (Williams & Seeger 2001)."
    if results.own:
        trees = protocol.trees
        yield f"There are {trees.rounds} trees of depth {trees.depth}, at a rate of {trees.rate:g} (Friedman 2001)."


def _verdict(results: Results) -> Iterator[str]:
    rule = results.protocol.bootstrap
    yield words.review_rule(results)
    yield f"The {rule.level:.0%} interval of the gain comes from " + (
        f"{counted(rule.draws, 'random subset')} of the blocks, which inverts the sign-flip test (Hartigan 1969)."
        if results.own
        else f"{counted(rule.draws, 'bootstrap sample')} of the tiles (Efron 1979)."
    )
    yield from words.findings(results)
    yield f"The verdict was: {words.VERDICTS[results.comparison.verdict].lower()}."
