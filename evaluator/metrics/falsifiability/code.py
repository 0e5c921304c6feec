"""Reads a step that is Python, JavaScript, Java or shell, from its syntax tree.

Printing, a bare comparison, or calling the crash's function observes. An assertion, a branch that
throws, `test` or `grep -q` refutes. Another language counts only where it parses as one of these.
"""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from evaluator.code.syntax import descendants, text_of
from evaluator.metrics.falsifiability import observation as levels
from evaluator.metrics.falsifiability.observation import CrashNames, StepScore, words

if TYPE_CHECKING:
    from tree_sitter import Node

_CALLS = words("call call_expression method_invocation")
_NAMES = words("identifier property_identifier type_identifier shorthand_property_identifier")
_STRINGS = words("string_content string_fragment")
_BINDING = re.compile(r"assignment(?:_expression)?|variable_declarator|\w*for(?:_in)?_statement")
_PATTERNS = words("pattern_list tuple_pattern list_pattern array_pattern object_pattern")
_VARIABLES = words("identifier shorthand_property_identifier_pattern")
_CALLBACKS = words("arrow_function lambda_expression function_expression")
_LOOKUPS = _CALLS | words("subscript subscript_expression comparison_operator")

_ASSERTING_CALL = re.compile(
    r"(?:^|\.)(?:assert|expect\b|should\b|raises$|requireNonNull$|check(?:NotNull|State|Argument)$)"
    r"|^verify$|^Assert\."
)
_PRINTING_CALL = re.compile(
    r"(?i)(?:^|\.)(?:p?print(?:ln|f)?|pp|ic|dbg|alert|var_dump|writeline|std(?:out|err)\.write)$"
    r"|(?:^|\.)_?(?:console|log|logger|logging)(?:\.\w+)?$"
)
_PASSED_PRINTER = re.compile(r"console\.\w+|System\.\w+::print\w*|(?i:log|logger)::\w+")
_QUESTION = re.compile(
    r"(?:typeof |(?:type|len|dir|vars|repr|isinstance|hasattr|callable|Array\.isArray"
    r"|Object\.keys|inspect\.\w+|os\.path\.(?:exists|is\w+))\()"
    r"|[\w.]+\.(?:keys|keySet|size|isEmpty|contains\w*|hasOwnProperty)\([^()]*\)$"
)
_AWAITED = re.compile(r"await |\.(?:then|catch)$|\(")
_CONVERSION = re.compile(r"(?:type|len|repr|str|String|JSON\.stringify)\(")
_COMPARISONS = words("== != === !== < > <= >= in instanceof")

# Each is matched against the whole condition, with its spaces taken out.
_ALWAYS_TRUE = re.compile(
    r"""[Tt]rue | 1
    | (?P<same>.+) (?:===?|<=|>=|is) (?P=same)
    | (?P<equal>.+) \.equals\( (?P=equal) \)
    | (?P<either>.+) (?:ornot|\|\|!) (?P=either)
    | (?P<a>.+) (?:==|is) (?P<b>.+) (?:or|\|\|) (?P=a) (?:!=|isnot) (?P=b)
    | (?P<c>.+) (?:!=|isnot) (?P<d>.+) (?:or|\|\|) (?P=c) (?:==|is) (?P=d)
    | .+ (?:orTrue|\|\|true) | (?:Trueor|true\|\|) .+
    | (?:len\([^()]+\) | [\w.]+\.(?:length|size\(\))) >=0
    | isinstance\(.+,object\)
    """,
    re.VERBOSE,
)
_EXPECTS_ITSELF = re.compile(r"(?:expect|assertThat)\((.+)\)[.\w]+\(\1\)")
_LONGEST_CONDITION = 200

# Any other program is known by an option or a pipe, or else is read as the verb of an instruction.
_INSPECTORS = words("""
    cat head tail grep ls file find diff env printenv curl echo printf test git docker pip npm yarn
    mvn gradle pytest npx go cargo
""")
_INTERPRETERS = words("python python3 node java ruby php bash sh")
_CHANGERS = words("rm mv cp mkdir touch chmod chown kill export unset cd make sudo systemctl apt")
_PROGRAMS = _INSPECTORS | _INTERPRETERS | _CHANGERS
_CHANGING_WORDS = words("install uninstall update upgrade add ci restart clean rebuild checkout")
_FIRST_WORD = re.compile(r"(?:\w+=\S*\s+)*(?:(\[\[? |\./|if \[)|([\w-]+)(?:\s+(?![=(])|$))")
_EQUALS_ITSELF = re.compile(r" (\S+) (?:==?|-eq) \1(?: |$)")
_OPTION_OR_PIPE = re.compile(r"[a-z][\w-]* (?:--?[a-z]|.* \| [a-z])")
_ENGLISH = re.compile(r"\S+ (?:\S+ )?(?:the|that|whether|if|is|are|with|your|should|may|might) ")


def score_code(root: "Node", crash: CrashNames) -> StepScore:
    return max(_Reader(crash).findings(root), default=levels.UNOBSERVED)


class _Reader:
    def __init__(self, crash: CrashNames) -> None:
        self._crash = crash
        self._bound: dict[str, list[str]] = {}
        """The step's own variables, each with the crash's names that its value came from."""

    def findings(self, root: "Node") -> Iterator[StepScore]:
        for node in descendants(root):
            if _BINDING.fullmatch(node.type):
                self._bind(node)
            elif node.type == "assert_statement":
                yield self._assertion(node.named_children[:1], node)
            elif node.type in _CALLS:
                yield from self._call(node)
            elif node.type == "if_statement":
                yield self._branch(node)
            elif node.type == "expression_statement" and any(map(_is_question, node.children)):
                yield levels.observes(self._names([node]))

    def _bind(self, node: "Node") -> None:
        target = node.child_by_field_name("left") or node.child_by_field_name("name")
        value = node.child_by_field_name("right") or node.child_by_field_name("value")
        if target and value:
            bound = _variables(target) if target.type in _PATTERNS else [text_of(target)]
            self._bound |= dict.fromkeys(bound, self._names([value]))

    def _call(self, node: "Node") -> Iterator[StepScore]:
        callee, arguments = _parts(node)
        for field in (each.child_by_field_name for each in arguments if each.type in _CALLBACKS):
            # In `items.forEach(item => ...)`, the parameter's values come from `items`.
            parameters = field("parameter") or field("parameters")
            if parameters and (source := self._names(node.children[:-1])):
                self._bound |= dict.fromkeys(_variables(parameters), source)
        if _ASSERTING_CALL.search(callee):
            yield self._asserting_call(node, callee, arguments)
        elif _PRINTING_CALL.search(callee):
            yield levels.observes(self._names(arguments))
        elif any(_PASSED_PRINTER.fullmatch(text_of(argument)) for argument in arguments):
            yield levels.observes(self._names(node.children[:-1]))
        elif arguments and _stands_alone(node) and self._is_made_up(arguments):
            function = callee.rpartition(".")[2]
            if self._crash.is_distinctive(function) and not function.startswith("set"):
                yield levels.observes([function])

    def _asserting_call(self, node: "Node", callee: str, arguments: list["Node"]) -> StepScore:
        if callee.endswith(("raises", "Raises")) and len(arguments) == 1:
            # What must raise is the body of the `with` statement.
            blocks = [block for block in _upwards(node) if block.type == "with_statement"]
            return levels.asserts(self._names(blocks[:1]))
        if callee.endswith(("assert", "assertTrue", ".ok")) and arguments[1:]:
            arguments = [argument for argument in arguments if "string" not in argument.type]
        return self._assertion(arguments, node)

    def _assertion(self, operands: list["Node"], node: "Node") -> StepScore:
        texts = [_compact(operand) for operand in operands]
        # The whole of `expect(a).toBe(b)` starts where its first call does.
        chain = (_compact(part) for part in _upwards(node) if part.start_byte == node.start_byte)
        repeats = len(set(texts)) < len(texts) or any(map(_EXPECTS_ITSELF.match, chain))
        if repeats or (len(texts) == 1 and _ALWAYS_TRUE.fullmatch(texts[0])):
            return levels.CANNOT_FAIL
        return levels.asserts(self._names(operands))

    def _branch(self, node: "Node") -> StepScore:
        """A branch that throws is an assertion, one that prints observes, any other is a guard."""
        condition, *branches = node.named_children
        inside = [part for branch in branches for part in descendants(branch)]
        if any(part.type in ("raise_statement", "throw_statement") for part in inside):
            return self._assertion([condition], node)
        if any(part.type in ("return_statement", "continue_statement") for part in inside):
            return levels.FIX
        if any(part.type in _CALLS and _PRINTING_CALL.search(_parts(part)[0]) for part in inside):
            return levels.observes(self._names([condition]))
        return levels.FIX

    def _is_made_up(self, arguments: list["Node"]) -> bool:
        """Arguments that the step supplies make a call an experiment, not a quoted source line."""
        parts = (part for argument in arguments for part in descendants(argument))
        used = {text_of(n) for n in parts if n.type == "identifier" and not _is_keyword(n)}
        return used <= {*self._bound, "undefined"}

    def _names(self, nodes: list["Node"]) -> list[str]:
        return [name for top in nodes for node in descendants(top) for name in self._tie(node, top)]

    def _tie(self, node: "Node", top: "Node") -> list[str]:
        if node.type in _STRINGS:
            return self._crash.named_in(text_of(node)) if _is_key(node, top) else []
        if node.type not in _NAMES or _is_keyword(node):
            return []
        name = text_of(node)
        owner = node.parent and node.parent.child_by_field_name("object")
        if owner and owner != node and text_of(owner) not in ("self", "this"):
            return [name] if self._crash.is_distinctive(name) else []
        return self._bound.get(name, [name] if self._crash.is_own(name) else [])


def _parts(call: "Node") -> tuple[str, list["Node"]]:
    """What is called, as text, and its arguments."""
    arguments = call.children[-1]
    return text_of(call).removesuffix(text_of(arguments)), arguments.named_children


def _variables(pattern: "Node") -> list[str]:
    return [text_of(part) for part in descendants(pattern) if part.type in _VARIABLES]


def _is_question(node: "Node") -> bool:
    """An expression that is worth typing only for its value, as at a debugger's prompt."""
    compares = any(child.type in _COMPARISONS for child in node.children)
    return compares or node.type == "comparison_operator" or bool(_QUESTION.match(text_of(node)))


def _stands_alone(node: "Node") -> bool:
    while node.parent and _AWAITED.match(text_of(node.parent).removeprefix(text_of(node))):
        node = node.parent
    return node.parent is not None and node.parent.type == "expression_statement"


def _upwards(node: "Node | None") -> Iterator["Node"]:
    while node:
        yield node
        node = node.parent


def _is_keyword(node: "Node") -> bool:
    parent = node.parent
    return parent is not None and parent.type == "keyword_argument" and parent.children[0] == node


def _is_key(content: "Node", top: "Node") -> bool:
    """A string that looks something up, as in `os.environ["HOME"]`, and is not just a label."""
    lookups = (node for node in _upwards(content) if node.type in _LOOKUPS)
    lookup = next((node for node in lookups if node.start_byte >= top.start_byte), None)
    return bool(lookup and " " not in text_of(content) and not _CONVERSION.match(text_of(lookup)))


def _compact(node: "Node") -> str:
    while node.type == "parenthesized_expression":
        node = node.named_children[0]
    return "".join(text_of(node).split())[:_LONGEST_CONDITION]


def looks_like_shell(text: str) -> bool:
    """Almost any sentence is valid shell, so it takes a known program, an option or a pipe."""
    match = _FIRST_WORD.match(text)
    if not match or _ENGLISH.match(text):
        return False
    return bool(match[1] or match[2] in _PROGRAMS or _OPTION_OR_PIPE.match(text))


def score_shell(root: "Node", crash: CrashNames, script: Callable[[str], StepScore]) -> StepScore:
    """`script` scores the code that is given to an interpreter."""
    commands = (node for node in descendants(root) if node.type in ("command", "test_command"))
    return max((_command(node, crash, script) for node in commands), default=levels.FIX)


def _command(node: "Node", crash: CrashNames, script: Callable[[str], StepScore]) -> StepScore:
    program = "".join(map(text_of, node.children_by_field_name("name")))
    arguments = [text_of(argument) for argument in node.children_by_field_name("argument")]
    if program in _CHANGERS or _CHANGING_WORDS.intersection(arguments):
        return levels.FIX
    if program in _INTERPRETERS and arguments[1:] and arguments[0] in ("-c", "-e", "-p", "--eval"):
        return script(arguments[1][1:-1].replace('\\"', '"'))
    if program in _INTERPRETERS and len(node.named_children) == 2:
        return levels.UNOBSERVED
    if program in ("echo", "printf"):
        variables = [text_of(part) for part in descendants(node) if part.type == "variable_name"]
        return levels.observes([name for name in variables if crash.is_own(name)])
    rest = text_of(node).replace(program, "", 1)
    names = crash.named_in(rest)
    if node.type == "test_command" or program == "test" or re.search(r"grep -\w*q", text_of(node)):
        return levels.CANNOT_FAIL if _EQUALS_ITSELF.search(rest) else levels.asserts(names)
    return levels.observes(names)
