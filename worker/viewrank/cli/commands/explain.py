"""`viewrank explain`. It needs only the base install, and imports neither SciPy nor the report's extras."""

from argparse import Namespace
from collections.abc import Iterator

from viewrank.cli.terminal import say, say_json, table
from viewrank.report.cards import CAUTION, Card, cards_for
from viewrank.report.results import load_results
from viewrank.report.standing import standing_of
from viewrank.report.table import Table, show


def main(arguments: Namespace) -> None:
    standing = standing_of(arguments.run, arguments.out)
    if not standing.shows_results:
        raise standing.refusal("there is no result to explain")
    results = load_results(standing)
    cards = cards_for(arguments.ids, results)
    if arguments.json:
        say_json(standing.summary() | {"caution": CAUTION, "cards": [card.record() for card in cards]})
    else:
        opening = f"{standing.in_sentences()}\nAttempt {standing.id}. Labels: {results.protocol.label_role}."
        say("\n\n".join([opening, *(part for card in cards for part in _parts(card, standing.stamp)), CAUTION]))


def _parts(card: Card, stamp: str) -> Iterator[str]:
    width = max(map(len, card.facts))
    facts = (f"{heading:<{width}}  {show(value, '.5f')}" for heading, value in card.facts.items())
    yield "\n".join([f"=== {card.designation} ({stamp}) ===", *facts])
    yield from map(_text, card.tables)


def _text(own: Table) -> str:
    if not own.rows:
        return f"{own.title}: none"
    lines = [own.headings, *map(own.shown, own.rows)]
    for place, is_text in enumerate(own.text_columns):
        if is_text:  # padded in advance, words line up on the left
            width = max(len(line[place]) for line in lines)
            for line in lines:
                line[place] = line[place].ljust(width)
    return "\n".join([f"{own.title}:", *map(str.rstrip, table(lines[0], lines[1:]).splitlines())])
