"""The fixed words of questions and pictures. Each language is a file in this folder, such as `en.toml`."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from treegen.errors import ExportError


@dataclass(frozen=True)
class Language:
    """The fixed words of one language, as templates for `str.format`.

    A language that needs another word order writes `{1}` before `{0}`.
    """

    code: str
    reserved: str
    """A pattern for text that would read as part of the sentence, and so is put in quotes."""

    # What is asked about.
    definite: str
    definite_plural: str
    definite_count: str
    dated: str
    dated_event: str
    in_unit: str
    with_unit: str
    # Values. Each pair is the strict form, then the inclusive one.
    below: Sequence[str]
    above: Sequence[str]
    between: Sequence[Sequence[str]]
    """Indexed by whether the lower end is inclusive, then by whether the upper end is."""
    before: Sequence[str]
    after: Sequence[str]
    period: str
    other_than: str
    none_of: str
    comma: str
    either: str
    also: str
    both: str
    or_else: str
    bracketed: str
    known: str
    unknown: str
    always: str
    never: str
    # Questions and statements.
    question_mark: str
    is_it: str
    asked_is_it: str
    flag: str
    is_known: str
    asked_is_known: str
    what: str
    what_are: str
    which: str
    which_plural: str
    which_of: str
    how_much: str
    when: str
    statement: str
    labelled: str
    # Answers.
    yes: str
    no: str
    dont_know: str
    other: str
    # Results.
    rule: str
    case: str
    cases: str
    stale: str
    """Marks cases that were counted before the conditions were edited."""
    stale_note: str
    share: str
    commonest: str
    share_of: str
    mean: str
    no_answer: str
    value_of: str
    learned_reasons: Sequence[str]
    """The reasons that the learner writes, which a rule file holds in English."""
    otherwise: str
    otherwise_if: str
    more_rule: str
    more_rules: str
    # The picture.
    sentence_gap: str
    unknown_mark: str
    unseen_mark: str
    rounded_note: str
    training_note: str
    weighted_note: str
    width_note: str
    spread: str
    spread_note: str
    bar_note: str
    spread_bar_note: str
    own_share: str
    uncoloured: str
    all_cases: str
    # Scorecards.
    points_for: str
    input_heading: str
    band_heading: str
    points_heading: str
    cases_heading: str
    start_points: str
    total: str
    total_for: str
    chance_of: str
    chance_of_no: str
    chance_of_being: str
    chance_of_not_being: str
    how_to_add: str
    cutoff: str
    stretch: str
    tie: str
    computed_tie: str
    starts_at: str
    add_up: str
    then_follow: str
    points: str
    add_to: str
    write_down: str
    look_back: str
    about_totals: str
    scale: str
    # The printed script.
    start: str
    go_to: str
    aside: str
    work_out: str
    work_out_answer: str
    unknown_parts: str
    # The terminal and the page.
    answer: str
    confidence: str
    outcome: str
    support: str
    reason: str
    rule_heading: str
    decided_by: str
    why: str
    worked_out: str
    largest_points: str
    all_steps: str
    formulas: str
    steps_flag: str
    settled: str
    type_stop: str
    stop: str
    question: str
    keys: str
    type_number: str
    type_no_comma: str
    type_no_sign: str
    type_text: str
    type_date: str
    type_choice: str
    type_yes_no: str
    pick: str
    pick_date: str
    short_year: str
    did_you_mean: str
    use_text: str
    keep_text: str
    usual: str
    earlier: str
    enter_keeps: str
    unknown_throughout: str
    at_start: str
    stopped: str
    back: str
    restart: str
    next: str
    change_sign: str
    your_answers: str
    yes_no_only: str
    tree: str
    whole_tree: str
    needs_script: str
    page_keys: str
    copy_link: str
    copied: str
    copy_by_hand: str
    print: str
    stale_link: str
    # Formulas.
    whether: str
    unknown_whether: str
    that_is_unknown: str
    same_as: str
    different_from: str
    entry: str
    entry_for: str
    by_cases: str
    when_so: str
    functions: Mapping[str, str]
    rounded_to: Mapping[str, str]
    """For a function that rounds: a number, and what it became."""
    claims: Mapping[str, Sequence[str]]
    """For a function that gives yes or no: that it holds, that it does not, and the question."""
    hints: Mapping[str, str]
    """What a person must know to work out a function just as the rules do."""

    def series(self, texts: Sequence[str], conjunction: str) -> str:
        *first, last = texts
        return self.comma.join(first) + conjunction + last if first else last

    def order(self, op: str, is_date: bool) -> str:
        """Return the template for `<`, `<=`, `>` or `>=`."""
        lower, upper = (self.after, self.before) if is_date else (self.above, self.below)
        strict, inclusive = lower if ">" in op else upper
        return inclusive if "=" in op else strict


def language_codes() -> list[str]:
    names = (file.name for file in files(__name__).iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def language(code: str) -> Language:
    if code not in (codes := language_codes()):
        raise ExportError(f"there is no wording for the language {code!r}; choose from {', '.join(codes)}")
    return Language(code, **tomllib.loads((files(__name__) / f"{code}.toml").read_text(encoding="utf-8")))
