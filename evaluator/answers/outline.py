"""Splits an answer into passages, each with the role of its heading, label or list."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from evaluator.answers.markdown import LONGEST_SENTENCE, blocks, plain, sentences
from evaluator.answers.wording import (
    ABOUT_THE_TEST,
    EXPLAINING,
    REJECTS_THE_LAST,
    Role,
    names_only_places,
    role_of_sentence,
    role_of_title,
    weigh,
    words_of,
)

_LABEL = re.compile(
    r"(?:\d+\. |[^\w\s`\"'(]+ )?(?!(?:This|That|It|I|We) )"
    r"(?P<name>[^\W\d_][\w'’/&;-]*(?: [\w'’/&-]+){0,4}?)(?: \([\w ]+\))?"
    r"(?P<mark> ?:(?:\s+|$)|：| [-–—] |\.?[ \t]*(?:\n|$))"
)
_IN_A_SENTENCE = re.compile(r"\b(?:is|are|was|in|at|by|with)\b|[a-z][A-Z]|_")
_BOLD_START = re.compile(r"(\*\*|__)([^*_`\n]+?)([.:]?)\1(:?)")
_PASTED_CODE = re.compile(r"[\w.\[\]]+ [-+*/|]?= [^`]*[^`.,]|\w+(?:Error|Exception): [^`]+")


class Form(Enum):
    SENTENCE = auto()
    HEADING = auto()
    QUOTE = auto()
    CODE = auto()


@dataclass(frozen=True, slots=True)
class Passage:
    """A sentence or a heading, with its code spans in backticks, or a block of code."""

    text: str
    role: Role
    paragraph: int
    form: Form = Form.SENTENCE
    describes_test: bool = False
    weight: float = 0
    """How much the passage reads like the statement of a cause."""

    @property
    def is_block(self) -> bool:
        return self.form is Form.CODE


def with_role(passages: Iterable[Passage], *roles: Role) -> list[Passage]:
    return [passage for passage in passages if passage.role in roles]


def without_role(passages: Iterable[Passage], *roles: Role) -> list[Passage]:
    return [passage for passage in passages if passage.role not in roles]


class Outline:
    """The passages of one answer, in order."""

    def __init__(self, text: str) -> None:
        self.passages: list[Passage] = []
        self._headings: list[tuple[str, Role]] = []
        self._role = Role.BODY
        self._last_section = Role.BODY
        self._paragraph = 0
        self._in_steps = False
        self._is_explained = False
        self._columns: list[Role | None] = []
        outer_roles: list[Role] = []  # The role to return to as each open list or item ends.
        quote_depth = 0
        tokens = blocks(text)
        tags = [token.tag for token in tokens if token.type == "heading_open"]
        # A title above all the other headings, such as "Fix notes", says nothing of their roles.
        self._title_tag = tags[0] if tags[1:] and tags[0] < min(tags[1:]) else None
        for at, token in enumerate(tokens):
            self._paragraph = at
            match token.type:
                case "bullet_list_open" | "ordered_list_open":
                    outer_roles.append(self._role)
                    self._in_steps = not self.passages or self._lead_in_role() is not None
                    self._role = self._lead_in_role() or self._role
                case "list_item_open":
                    outer_roles.append(self._role)
                case "bullet_list_close" | "ordered_list_close" | "list_item_close":
                    self._role = outer_roles.pop()
                    self._in_steps &= bool(outer_roles)
                case "blockquote_open" | "blockquote_close":
                    quote_depth += token.nesting
                case "fence" | "code_block":
                    self._add_code(token.content, token.info.strip())
                case "tr_open":
                    end = next(i for i in range(at, len(tokens)) if tokens[i].type == "tr_close")
                    cells = [plain(cell.content) for cell in tokens[at + 2 : end : 3]]
                    self._add_row(cells, is_header=tokens[at - 1].type == "thead_open")
                case "heading_open":
                    self._add_heading(tokens[at + 1].content, token.tag)
                case "paragraph_open":
                    form = Form.QUOTE if quote_depth else Form.SENTENCE
                    self._add_paragraph(tokens[at + 1].content, form, listed=bool(outer_roles))

    def _lead_in_role(self) -> Role | None:
        """The role of a sentence that leads into a list or a block of code."""
        last = self.passages[-1] if self.passages else None
        leads = last and not last.is_block and (last.text.endswith(":") or last.role is Role.CHECK)
        return last.role if last and leads else None

    def _add_code(self, code: str, language: str = "") -> None:
        role = self._lead_in_role() or self._role
        if language in ("diff", "patch") and role is not Role.RULED_OUT:
            role = Role.FIX
        self.passages.append(Passage(code.strip("\n"), role, self._paragraph, Form.CODE))

    def _add_heading(self, source: str, tag: str) -> None:
        title = " ".join(plain(source[:LONGEST_SENTENCE]).split())
        self._headings = [above for above in self._headings if above[0] < tag]
        label = _LABEL.match(title)
        named = role_of_title(label["name"]) if label else None
        self._role = _nested_role(self._section, named or role_of_title(words_of(title)))
        if tag == "h1" and not self.passages and self._role is Role.FIX:
            self._role = Role.BODY  # "Fix: the empty cart" is the title of the whole answer.
        if tag != self._title_tag or named is Role.CAUSE:
            self._headings.append((tag, self._role))
        rest = title[label.end() :] if label and named else title
        self.passages.append(Passage(rest, self._role, self._paragraph, Form.HEADING))

    @property
    def _section(self) -> Role:
        return self._headings[-1][1] if self._headings else Role.BODY

    def _add_row(self, cells: list[str], *, is_header: bool) -> None:
        """A cell has the role of its row's title, or else of its column's."""
        titles = [not cell or (_LABEL.fullmatch(cell) and cell[-1] != ".") for cell in cells]
        roles = [
            role_of_title(c) if title else None for c, title in zip(cells, titles, strict=True)
        ]
        if is_header:
            self._columns = roles if all(titles) else [None] * len(cells)
            if all(titles):
                return
        for cell, column in list(zip(cells, self._columns, strict=False))[bool(roles[0]) :]:
            self._add_sentences(cell, _nested_role(self._role, roles[0] or column), Form.SENTENCE)

    def _add_paragraph(self, source: str, form: Form, *, listed: bool) -> None:
        role = self._role
        for label, text, is_code in _parts(source):
            if is_code:
                self._add_code(text)
                continue
            if label:
                named = role_of_title(label)
                role = _nested_role(self._role if listed else self._section, named)
                form = Form.SENTENCE if named else form
                # A label on its own is a heading. Any other label ends with its paragraph or item.
                if not text or listed or role is Role.CAUSE:
                    self._role = role
                elif role is not Role.PLACE:
                    self._role = self._section
                if not text:
                    self.passages.append(Passage("", role, self._paragraph, Form.HEADING))
            self._add_sentences(text, role, form)
            if role is Role.PLACE:
                role = self._role

    def _add_sentences(self, text: str, role: Role, form: Form) -> None:
        for sentence in sentences(text):
            label = _LABEL.match(sentence)
            if label and ":" in label["mark"] and (named := _named_role(label["name"])):
                role, sentence = _nested_role(role, named), sentence[label.end() :]
            if sentence:
                self.passages.append(self._sentence(sentence, role, form))

    def _sentence(self, text: str, section: Role, form: Form) -> Passage:
        words = words_of(text)
        last = self.passages[-1] if self.passages else None
        opens_section, self._last_section = section is not self._last_section, section
        if last and not (last.paragraph == self._paragraph or last.is_block):
            last = None
        role = role_of_sentence(
            text,
            words,
            section,
            last.role if last else None,
            in_steps=self._in_steps,
            opens_section=opens_section,
            is_explained=self._is_explained,
        )
        if last and REJECTS_THE_LAST.match(words):
            self.passages[-1] = replace(last, role=Role.RULED_OUT)
        self._is_explained |= "fixed" in words
        if role not in EXPLAINING:
            return Passage(text, role, self._paragraph, form)
        weight = weigh(words)
        follows_test = bool(last and last.describes_test and weight <= 0)
        describes_test = follows_test or bool(ABOUT_THE_TEST.match(words))
        weight -= follows_test
        self._is_explained |= weight > 0
        return Passage(text, role, self._paragraph, form, describes_test, weight)


def _parts(source: str) -> Iterator[tuple[str | None, str, bool]]:
    """A paragraph's parts, each with its label and whether it is pasted code.

    A line break is only wrapping, except before a label and around a line of code or places.
    """
    label: str | None = None
    lines: list[str] = []
    bold = {found[2] for line in source.split("\n") if (found := _BOLD_START.match(line.strip()))}
    source = _BOLD_START.sub(_as_label, source, count=1) if bold else source
    rows = [row.strip() for row in plain(source).split("\n")]
    for row, following in zip(rows, [*rows[1:], ""], strict=True):
        ends_line = not following[:1].islower()  # Otherwise the next row is its wrapping.
        at_start = not lines or lines[-1].endswith((".", ":", "?", "!"))
        found = _LABEL.match(row[:LONGEST_SENTENCE])
        if found and _is_label(found, found["name"] in bold, at_start, ends_line):
            if label or lines:
                yield label, " ".join(lines), False
            label, lines, row, at_start = found["name"], [], row[found.end() :], True
        is_code = bool(lines and at_start and ends_line and _PASTED_CODE.fullmatch(row))
        if is_code:
            yield label, " ".join(lines), False
            yield None, row, True
            label, lines = None, []
        elif row:
            lines.append(row)
        is_place = len(lines) == 1 and following and _is_line_of_places(row)
        if not is_code and (not row or (is_place and ends_line)):
            yield label, " ".join(lines), False
            label, lines = None, []
    yield label, " ".join(lines), False


def _as_label(bold: re.Match[str]) -> str:
    """`**Root cause.** It is...` is a label, though it has no colon."""
    is_title = bold.start() == 0 and bold[3] == "." and len(bold[2].split()) < 3
    return f"**{bold[2]}:**" if is_title and _named_role(bold[2]) else bold[0]


def _is_label(found: re.Match[str], is_bold: bool, at_start: bool, ends_line: bool) -> bool:
    """Whether a line's first words are a title, and not part of a sentence."""
    name, mark = found["name"], found["mark"].strip()
    if mark == "." or not (at_start or name[0].isupper()):
        return False
    if _IN_A_SENTENCE.search(name) and not (is_bold and name.startswith(("What ", "Why "))):
        return False
    if is_bold:
        return mark == ":" or (at_start and ends_line) or bool(mark and role_of_title(name))
    if mark in (":", "："):
        return bool(role_of_title(name)) or (at_start and name.istitle())
    return at_start and ends_line and len(name.split()) < 3 and bool(role_of_title(name))


def _named_role(label: str) -> Role | None:
    return None if _IN_A_SENTENCE.search(label) else role_of_title(label)


def _nested_role(outer: Role, inner: Role | None) -> Role:
    """The role of a titled part of a section. A "File" label inside a fix is still the fix."""
    if outer is Role.RULED_OUT and inner is not Role.CAUSE:
        return outer
    kept = {Role.FIX: (Role.PLACE, Role.SUMMARY), Role.CAUSE: (Role.SUMMARY,)}.get(outer, ())
    return outer if inner is None or inner in kept else inner


def _is_line_of_places(line: str) -> bool:
    words = words_of(line[:LONGEST_SENTENCE])
    return bool(re.search(r"[x\d)]$", words)) and names_only_places(words)
