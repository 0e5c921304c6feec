"""Strips a model's reasoning from its reply, by the marks that its family writes.

The marks are those of DeepSeek, Qwen, EXAONE, Mistral, gpt-oss, Gemma, Kimi, Cohere, OpenThinker,
Apertus, Solar, Apriel, Granite, `ollama run`, Open WebUI and promptfoo. A reply that ends inside a
block has no answer. A mark in backticks, quote marks, a JSON string or mid-sentence is only a
mention.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from evaluator.answers.answer import CutOffError


class _Block(NamedTuple):
    opening: re.Pattern[str]
    closing: re.Pattern[str]


def _block(opening: str, closing: str) -> _Block:
    return _Block(re.compile(opening, re.IGNORECASE), re.compile(closing, re.IGNORECASE))


def _tag(name: str) -> _Block:
    name = rf"(?:\w{{1,12}}:)?{name}"
    return _block(rf"<{name}(?: [^<>\n]{{0,80}})?>", rf"</{name}>")


# In gpt-oss, commentary is a preamble unless its header names a tool. llama.cpp may leave out the
# header of the last message.
_HARMONY_ANSWER = (
    r"<\|channel\|>(?:final|commentary )[^<\n]{0,80}(?:<\|constrain\|>\w{0,20})?<\|message\|>"
    r"|<\|end\|>(?!\s*+(?:<\||\Z))"
)
_DETAILS_OF_REASONING = (
    r"<details [^<>]{0,80}?type=[\"'](?:reasoning|tool_calls)[\"'][^<>]*+>"
    r"|<details[^<>]{0,200}>\s*+<summary>\W{0,8}(?:thinking|thought)\b[^<>]{0,40}</summary>"
)
_BLOCKS = (
    _block(_DETAILS_OF_REASONING, "</details>"),  # Open WebUI and other chat pages
    _tag("think(?:ing)?"),  # DeepSeek, Qwen, GLM, Phi, Nemotron, Claude; Seed, with a prefix
    _tag("thought"),  # EXAONE
    _tag("reasoning"),
    _tag("scratchpad"),
    _block(r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    _block("◁think▷", "◁/think▷"),  # Kimi
    _block(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    _block(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    _block(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    _block(r"<\|channel>thought", r"<channel\|>"),  # Gemma
    _block(r"<\|think\|>", r"<\|content\|>"),  # Solar
    _block(r"<\|channel\|>(?:analysis|commentary(?=<\|message\|>))", _HARMONY_ANSWER),
    _block(r"\AHere are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
)
# gpt-oss with its special tokens stripped runs into its first word, as a camelCase name does.
_ANALYSIS = (
    r"assistantanalysis|(?-i:analysis(?:\n|(?:It|There|This|That|Here|What|User)\b"
    r"|(?=[A-Z{\"`])(?!\w+(?:[.(\[]\w| (?:is|was|has|does|returns|holds)\b))))"
    r"|analysis(?=(?s:.*?)assistant(?:final|analysis|commentary))"
)
# These are ordinary words, so they count only at the start of the reply.
_WORDED_BLOCKS = (
    _block(_ANALYSIS, "assistantfinal"),
    _block("Here(?: is|['’]s) my thought process:", "Here(?: is|['’]s) my response:"),  # Granite
    _block(r"Thinking(?:\.\.\.|…)", r"(?:\.\.\.|…)done thinking\."),  # `ollama run`
    # Chat pages quote the reasoning under this line.
    _block(r"\*{1,2}Thinking(?:\.\.\.|…)\*{1,2}\s*+", r"\n\n(?=[^>\s])"),
    _block("Thinking Process:", "</think>"),  # Qwen, whose template writes the opening tag
    _block(r"Redacted Thinking: ", r"\n\n"),  # promptfoo
    _block(
        r"[#* ]{0,6}(?:First )?Draft(?: answer| \d)?\**(?::|\r?\n)",
        r"\bFinal(?: answer)?\**:\**|\n[#* ]{1,6}Final(?: answer)?\**\r?\n",
    ),
)
_THINKING_LABEL = "Thinking: "
_SIGNATURE = re.compile(r"^Signature: .*", re.MULTILINE)
_BLANK_LINES = re.compile(r"(?:\r?\n){2,}")
_LINE_THAT_OPENS_JSON = re.compile(r'^(?:```\w*+\s*+)?\{\s*+"', re.MULTILINE)
_TEXT_BLOCKS = ("text", "output_text")
_REASONING_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_MARK = re.compile("|".join(mark.pattern for block in _BLOCKS for mark in block), re.IGNORECASE)
_JSON_STRING = r'(?<=[:,\[{])\s*+"(?:[^"\\]|\\.)*+"(?=\s*+[:,\]}])'
_CODE_SPAN = r"(?<!`)`[^`\n]{1,80}+`(?!`)"
_TOKEN = re.compile(
    rf"(?P<quoted>{_JSON_STRING}|{_CODE_SPAN})|(?P<fence>^[ \t]*+```)|{_MARK.pattern}",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_AFTER_A_WORD = re.compile(r"(?<=\w )")
_BETWEEN_SENTENCES = re.compile(r"\A|(?<=[\n.!>\]}▷])|(?<=[\n.!>\]}▷] )")
_SENTENCE_GOES_ON = re.compile(r" [a-z]|[,.;:)]")
_JSON_FOLLOWS = re.compile(r'\s*+(?:```\w*+\s*+)?\{\s*+"')
# `ollama run` draws a spinner in Braille, between terminal codes.
_TURN_START = re.compile(
    r"\A(?:[\ufeff\s\u2800-\u28ff]|\x1b\[[\d;?]*+[A-Za-z])*+(?:<\|(?:start|im_start|begin)\|>assistant\s*+)?"
)
_ANSWER_START = re.compile(
    r"\A\s*+<(?:answer|response|output|\|(?:START_RESPONSE|START_TEXT|begin_of_solution)\|)>"
)
_ANSWER_END = re.compile(
    r"(?:(?:</(?:answer|response|output)>|<\|\w{1,24}\|>|\[END FINAL RESPONSE\])\s*+){1,3}\Z"
)


def without_reasoning(text: str) -> str:
    """The reply without its reasoning blocks. A draft inside a block is not the answer.

    >>> without_reasoning("[THINK]It may be a race.[/THINK]The cart is empty.")
    'The cart is empty.'
    """
    reply = answer = _TURN_START.sub("", text, count=1)
    while end := _end_of_opening_block(answer):
        answer = _TURN_START.sub("", answer[end:], count=1)
    if _MARK.search(answer):
        answer = _outside_blocks(answer)
    if answer == reply:
        return text
    return _ANSWER_END.sub("", _ANSWER_START.sub("", answer, count=1))


def text_of_blocks(value: Any) -> str | None:
    """The answer in a chat message or in its content blocks. None if `value` is neither.

    >>> text_of_blocks([{"text": "A race?", "thought": True}, {"text": "It is empty."}])
    'It is empty.'
    """
    if isinstance(value, dict) and value.get("role") in ("assistant", "model"):
        value = value.get("content") or value.get("parts") or ""
        if isinstance(value, str):
            return value
    if not isinstance(value, list) or not all(isinstance(block, dict) for block in value):
        return None
    if not any(_is_reasoning(block) or block.get("type") in _TEXT_BLOCKS for block in value):
        return None
    texts: list[str] = []
    for block in value:
        if _is_reasoning(block):
            continue
        text = text_of_blocks(block) if "role" in block else block.get("text")
        if isinstance(text, str):
            texts.append(text)
        else:  # A tool call. What was said before it is only a preamble.
            texts.clear()
    return "\n".join(texts)


def _is_reasoning(block: dict[str, Any]) -> bool:
    flagged = block.get("thought") is True or "reasoningContent" in block  # Gemini, Bedrock
    return flagged or block.get("type") in _REASONING_BLOCKS


def _end_of_opening_block(text: str) -> int | None:
    """Where the reasoning ends, if the text opens with words that announce it."""
    if text.startswith(_THINKING_LABEL):
        return _end_of_labelled_thinking(text)
    for block in _WORDED_BLOCKS:
        if opening := block.opening.match(text):
            if closing := block.closing.search(text, opening.end()):
                return closing.end()
            raise CutOffError("reasoning block")
    return None


def _end_of_labelled_thinking(text: str) -> int:
    """promptfoo ends Claude's reasoning with its signature, and others' with only a blank line."""
    if signature := _SIGNATURE.search(text):
        return signature.end()
    if len(gaps := list(_BLANK_LINES.finditer(text))) == 1:
        return gaps[0].end()
    starts = [line.start() for line in _LINE_THAT_OPENS_JSON.finditer(text)]
    if starts and text.removesuffix("\n").removesuffix("\n```").endswith("}"):
        return starts[-1]
    raise CutOffError(
        "reasoning, or does not mark where that ends (in promptfoo, set showThinking: false)"
    )


def _outside_blocks(text: str) -> str:
    outside: list[str] = []
    start = 0
    inside: _Block | None = None
    quoted_opening: _Block | None = None
    fenced_end: int | None = None
    for mark, fenced in _marks(text):
        at = mark.start()
        block = next(
            candidate for candidate in _BLOCKS if any(side.match(text, at) for side in candidate)
        )
        opens = block.opening.match(text, at)
        if inside:
            if block is inside and not opens:
                if fenced and not _JSON_FOLLOWS.match(text, mark.end()):
                    fenced_end = fenced_end or mark.end()
                else:
                    inside, start, fenced_end = None, mark.end(), None
        elif opens and not fenced and _BETWEEN_SENTENCES.match(text, at):
            outside.append(text[start:at])
            inside = block
        elif opens:
            quoted_opening = block
        elif _closes_unopened(mark, fenced, block is quoted_opening):
            # Some chat templates write the opening themselves, so all before this was reasoning.
            outside, start = [], mark.end()
    if inside and fenced_end is None:
        raise CutOffError("reasoning block")
    # Reasoning that leaves a fence open still ends at its closing mark.
    return "".join(outside) + text[fenced_end or start :]


def _closes_unopened(mark: re.Match[str], fenced: bool, opening_was_quoted: bool) -> bool:
    if mark[0].lower() in ("<|end|>", "</details>"):  # Answers have these too.
        return False
    if _JSON_FOLLOWS.match(mark.string, mark.end()):
        return not (fenced and opening_was_quoted)
    return not (fenced or opening_was_quoted or _AFTER_A_WORD.match(mark.string, mark.start()))


def _marks(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each mark that is used and not just mentioned, and whether it is inside a code fence."""
    fenced = False
    for token in _TOKEN.finditer(text):
        if token["fence"]:
            fenced = not fenced
        elif not token["quoted"] and not _is_mention(token):
            yield token, fenced


def _is_mention(mark: re.Match[str]) -> bool:
    text, (start, end) = mark.string, mark.span()
    if text[start - 1 : start] + text[end : end + 1] in ('""', "''", "“”", "‘’"):
        return not text[start - 2 : start - 1].strip(" (\n")
    return bool(_AFTER_A_WORD.match(text, start) and _SENTENCE_GOES_ON.match(text, end))
