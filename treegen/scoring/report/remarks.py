"""Taking the advice out of a message, for a reader who has no command line and no rule file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from treegen.errors import OPTION_SPELLING

_COMMANDS_AND_SYNTAX = ("`treegen ", "`for ", "`in {")


class Remarks:
    """Knows each option that messages have named, however the caller spells options."""

    def __init__(self) -> None:
        self.options: set[str] = set()

    def without_advice(self, message: str) -> str:
        """Cut each line at the clause or bracket that opens with an option, a command or rule syntax."""
        openings = "|".join(map(re.escape, [*_COMMANDS_AND_SYNTAX, *self.options]))
        return re.sub(rf"(?m)(?:; | \()(?:pass )?(?:{openings}).*?(\.?)$", r"\1", message)


@contextmanager
def noting_options() -> Iterator[Remarks]:
    """Note the options that are spelled inside the block. The messages stay as they are."""
    remarks, spell = Remarks(), OPTION_SPELLING.get()

    def spell_and_note(name: str, value: object, placeholder: str | None) -> str:
        remarks.options.add(text := spell(name, value, placeholder))
        return text

    token = OPTION_SPELLING.set(spell_and_note)
    try:
        yield remarks
    finally:
        OPTION_SPELLING.reset(token)
