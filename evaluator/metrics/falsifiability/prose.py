"""Reads a step in English or Chinese: what it observes, and what it predicts.

An English instruction is recognised by its grammar, so any verb can observe. Only the verbs that
change the program or speculate about it have to be listed.

A result is a literal, a name, a presence, a size, a type or the way a run ends: "it should be fine"
gives none, and "it should pass" gives none if nothing is run. A change made with an uncommon verb
reads as an observation, and a result in uncommon words is missed. Chinese verbs come from a list.
"""

import re
from collections.abc import Iterator

from evaluator.metrics.falsifiability import observation as levels
from evaluator.metrics.falsifiability.observation import GRAMMAR, TOKEN, CrashNames, StepScore


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.ASCII)


_WRAPPED = re.compile(r"(?<=[a-z,])\n(?=[a-z`])|(?<=:)\n")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n|[。；！？]")
_CLAUSE_END = _any(
    r"(?:,|(?<!check):|:(?=\W+[a-z]+ ))\**\s+| - |[，：—]| (?=and )|\b(?:then|so|but) | (?:#|//) "
)
_BEFORE_GERUND = r"(?:try|consider|by|i \w+(?: \w+)?|.{0,20}worth)"
_LEAD_IN = _any(
    r"^[^a-z`一-鿿]*(?:(?:and|please|first|next|now|just|also|maybe|perhaps|let's|\w{4,}ly|to"
    r"|(?:have|let|make(?=.*\b(?:print|log) )) (?:it|the \w+)|(?:have|take) a(?= look)"
    r"|(?:you|we|i)(?:'d|'ll| can| could| should| would| will| might| may| must| \w+ to)"
    r"|(?:it(?:'s| is| \w+ be) \w+|.{0,40} is) to|(?:at|in|on|before) .{1,60}(?= (?:print|log) )"
    rf"|{_BEFORE_GERUND}(?= \w+ing ))\s+)*"
)
_NOT_A_VERB = _any(
    r"(?:.*(?:[^su]s|[^e]ed|[ts]ion|ness|ous|ible|ful|[^a-z-].*)|un\w+n|in(?:valid|correct)"
    r"|error|bug|issue|problem|file|line|null|empty|wrong|bad|failure|crash|import|void|string)$"
)
_BROKEN_CODE = re.compile(r"^[^`]*(?:[{}]| = |[=-]>|\);)|^\w+[.(]\S")
_OBJECT = _any(
    r"[`'\"]|(?:the|an?|each|every|all|both|it|its|your|this|that|whether|if|wh\w+|how|out|up|down"
    r"|at|on|into|over|through|for|line)\b"
)
_HAS_OWN_VERB = _any(
    r"(?!(?:check|verify|confirm|ensure|make sure) )\S+ "
    r"(?:(?!\b(?:if|that|wh\w+|how|before|after|until|once|as|to)\b).)*?"
    r"(?:\b(?:is|are|was|were|has|may|might|can|could|probably)\b|(?<=\w )[a-z]{3,}s (?:the|an?) )"
)

_NOT_NEGATED = "(?<![未没不的检排])(?<!没有)(?<!缺少)(?<!日志)"
_LOOKS = _any(
    r"^(?:print|log|dump|run|re-?run|execute|retry|call|invoke|send|test|break|pause|stop|step)"
    r"(?:\w?ing)?\b",
    f"{_NOT_NEGATED}(?:打[印出]|输出|记录|显示|[运执]行|调用|[复重]现|传入|发送|重跑|测[试量]|统计|[监跟追][控视踪测])"
    "(?!了|[^，。；]{0,24}(?:失败|时[出报崩发]))",
)
_READS = _any(
    rf"^(?:check|inspect|verify|look)\b|{_NOT_NEGATED}(?:检?查|看(?![起来])|确认|验证|观察)",
    r"^[把将].+[到进入]|^(?:留意|.一下)",
)
_CHANGES = _any(
    r"^(?:add|fix|chang|replac|wrap|us(?=e|ing)|set|up[dg]|downgrad|(?:re)?install|pin|remov|delet"
    r"|ensur|mak|handl|guard|validat|convert|cast|coerc|default|await|modify|increas|rais|reduc"
    r"|restart|clear|mov|renam|refactor|rewrit|return|switch|swap|revert|disabl|provid|defin|clos"
    r"|avoid|prevent|apply|implement|insert|catch|skip|strip|trim|assign|patch|correct|adjust"
    r"|populat|filter|\w+cas"
    r"|(?!visual|scrutin|summar|serial)\w{3,}i[sz](?=e|ing))(?:e|[a-z]?ing|ate|rade)?\b",
    r"\bto (?:fix|avoid|prevent)\b|\binstead\b|\bbefore (?:using|accessing|reading|parsing)\b",
    r"^check for (?:null|undefined|none)\b",
    "添加|增加|加[上个入一]|修[复改]|改[为成用]|替换|换成|确保|[升降]级|安装|重启|删除|去掉|设[为置]|避免|判空",
)
_SPECULATES = _any(
    r"^(?:review|investigat|debug|analy[sz]|think|consider|understand|focus|assum|suppos|remember"
    r"|trust|blam|note that|try )",
    "排查|调试|分析|审查|研究|试试|尝试",
)
_INSTRUMENT = _any(
    r"\b(?:std(?:err|out)|console|terminal|(?:break|watch)point|debugger|[pg]db|profiler|repl"
    r"|a debug|(?:to|in) the (?:log|error message)"
    r"|(?:a|some|add|more)(?: \w+)? (?:print|log|logging|dump|test|counter|timer)s?)\b",
    "断点|单步|控制台|终端|调试器|[加打写到进入][^，。；]{0,4}日志|加[^，。；]{0,8}打印",
)
_ASKS = _any(
    r"\b(?:whether|what|which|how (?:many|often|long)|see if|to see)\b", "是否|是不是|有没有|多少"
)
_SHOWS = _any(r"\b(?:value|result|return|argument|local|with|if|that)s?\b", "值|结果|参数")
_FOR_FAULTS = _any(
    r"\b(?:bug|issue|problem|mistake|wrong|correct|proper|work|fine|as expected)", "问题|正常|正确"
)
_INDIRECT = _any(
    r"\bbe (?:printed|logged|dumped|inspected)\b|\ba (?:\w+ )?(?:log|dump) of\b",
    r"^(?:is|are|does|what) .*\?",
)
_ASSERTS = _any(r"^assert|^\w+ an assert|断言")
_ECHO = _any(
    r"\b(?:code|check|step|snippet|command|test|assertion)s? (?:that|which|to|whose) "
    r"(?:[a-z]+ ){1,8}(?:the|your|this) hypothesis\b|^\W*verification[_ ]\w+\W*$|验证.?假设的"
)

_FILE = rf"(?<![\w./\\-])([\w./\\-]+\.{levels.SOURCE_ENDING})\b"
_LINE = _any(
    rf"(?:{_FILE}`?(?::|#L|,? \(?(?:at |on )?lines? | L| ?第 ?)|\blines? |第 ?)(\d{{1,9}})"
    rf"(?!\d| ?个)(?: ?行| (?:of|in) `?{_FILE})?"
)
_WHERE = _any(r"\b(?:in|inside|within|at|on|before|after|of)(?: the)? \S+|在 ?[\w.`()]+")
_ASKED_FOR = _any(r"^\w+ `(\w+)`|^(?:print|log|dump|inspect) (\w+[^s]) (?:in|at|inside|on) ")
_USED_AS_NAME = _any(
    r"[`'\"](\w+)[`'\"]|\b(\w+)(?=[(\[]| ?[一-鿿]| ?[=!]=| is )|[一-鿿] ?(\w+)",
    r"(?:^\S+(?: out)?|\b(?:to \w+|whether|if|that|of|variable|field|key)) (\w++)(?!\.\w)",
    r"\b(\w+) (?:variable|argument|parameter|field|key|attribute|property|dict|object|list)\b",
)

_REFUTATION = _any(
    r"\b(?:refut|disprov|falsif|contradict|mistaken|elsewhere|something else)",
    r"\brule[sd]? (?:\w+ ){0,2}out\b|(?:\bnot|n't) the (?:\w+ )?(?:cause|culprit|problem|issue)",
    r"\b(?:hypothesis|theory|diagnosis|idea|guess|i|this|that)(?:'\w+| \w+){0,3} (?:wrong|false)",
    "不成立|假设错误|排除|推翻|证伪",
)
_VERDICT = _any(
    _REFUTATION.pattern,
    r"\b(?:hypothesis|theory|diagnosis|cause|culprit|confirm(?:s|ed)|i.{2,3} right|is not an?)\b",
    "假设|推测|说明|原因|证[明实]",
)
_EXPECTED = _any(
    r"(?<!you )(?<!we )\b(?:should|must|will|would|ought)(?:n't)? (.+)",
    r"\b(?:should|will) (?:see|get) (.+)|\b(?:expect(?:s|ing|ed\b.{0,8}:)?|predict)(?![\w(])(.+)",
    r"(?:#|//) ?(?:output:|prints |[=-]> )(.+)",
    "(?:预期|期望|应[当该]?+(?!.?(?:检查|查看|确认|添加)))(.+)",
)
_CONDITION = _any(
    r"(?:(?:^|[^\w ] ?|(?:and|but|ed|wrong|holds) )if\b|\bunless|^should|如果|若|要是)([^,，则就]+)"
)
_SIGN = _any(
    r"(?<![^,;:])([^,;:]+?) (?:would \w+|if the hypothesis"
    r"|(?:mean|confirm|prove|support|refute|disprove|contradict|rule)s)\b",
    r"(?<![^，：])([^，：]+?)(?:说明|则|即可)",
)
# What a run can show: a literal, presence, size or type. § is a name, ¤ a foreign one.
_RESULT = _any(
    r"\d|\[\]|\{\}|[<>]|==|(?<!\w)['\"][^§]*['\"]",
    r"\b(?:null|none|nil|nan|true|false|zero|two|three|empty|blank|missing|absent|present"
    r"|exist|there|starts? with|match|negative|positive|same|differ|equal|\w+er than|\w+case"
    r"|str|string|int|integer|float|number|list|array|dict|object|promise|key|row|always the"
    r"|(?:un)?set|(?!.*expect|need|confirm|refut|reveal|(?:re)?solv|fix|log|print|succe|pass)"
    r"\w{3,}(?=ed\b))(?:e?s|ed)?\b",
    r"\b(?:be|is|returns?|prints?|shows?) (?:not )?(?:in )?`?[§¤]",
    r"\b(?:ha(?:s|ve)|contains?|includes?|holds?|lacks?) (?:no |an? |the )?+"
    r"(?!some|any|wh|value|answer|right|correct|problem|bug|effect)\S",
    "空|[为是] ?[§¤]|存在|包含|缺|[大小等]于|相[同等]|一致",
    "字符串|数[字组]|未定义",
)
_ENDING = _any(
    r"\b(?:fail|crash|throw|raise|pass|succeed|persist|remain|disappear|stop|away)(?:e?s|ed)?\b",
    r"\b(?:an|no) \w*(?:error|exception)|报错|抛出|崩溃|消失|通过|失败|成功",
)
_RETURNS = _any(r"\breturn|返回")
_GIVES_INPUT = _any(r"\w\(|\b(?:with|after|by \w+ing)\b|[运执]行|调用|重跑")
_SHOWS_ONLY = _any(r"^(?:print|log|dump|(?:run|test) line)\b|打印")
_NO_RESULT = _any(
    r"\b(?:what|why|whether|how|some\w+|either|or (?:no[nt]|different))\b",
    r"^ \w+ hypothesis|¤`? (?:is|should|will)|是否|或者?不",
)
_IRREFUTABLE = _any(
    r"\b(?:whatever|either way|regardless|no matter|(?:still|also) (?:right|holds|confirm))",
    r"\b(?:nothing|no \w+|cannot|can't) (?:\w+ ){0,2}(?:refut|disprov|falsif|contradict)|无论|不管",
)


def score_prose(text: str, crash: CrashNames) -> StepScore:
    """What the text observes. Its prediction is scored later, with that of any code."""
    if _ECHO.search(text) and not _names(text, crash):
        return levels.ECHO
    outcomes = " ".join(predictions(text, crash))
    scores: list[StepScore] = []
    changed = False
    for sentence in _SENTENCE_END.split(_WRAPPED.sub(" ", text)):
        for instruction in _instructions(sentence, crash):
            context = instruction if changed else sentence
            score = _score_instruction(instruction, context, crash, outcomes)
            scores.append(score)
            if score is levels.FIX:
                changed = True
            elif outcomes or (changed and _ASKS.search(instruction)):
                # A change is an experiment once the step looks for its effect.
                names = _names(text, crash) if changed else _predicted(outcomes, crash)
                scores.append(levels.observes(names))
    if changed and outcomes and _VERDICT.search(text):
        scores.append(levels.observes(_names(text, crash)))
    if not scores and _REFUTATION.search(outcomes):
        return levels.observes(_predicted(outcomes, crash))
    return max(scores, default=levels.NO_ACTION)


def predictions(text: str, crash: CrashNames) -> Iterator[str]:
    """The sentences that name a result which a run could fail to give."""
    if _IRREFUTABLE.search(text):
        return

    def is_result(word: str) -> bool:
        return bool(_RESULT.fullmatch(word) or _ENDING.fullmatch(word))

    def is_checkable(result: str) -> bool:
        if _NO_RESULT.search(result):
            return False
        return bool(_RESULT.search(result) or (_ENDING.search(result) and _runs(text, crash)))

    def mask(token: re.Match[str]) -> str:
        name = token[0]
        if crash.contains(name) and (levels.CODE_SHAPE.search(name) or not is_result(name)):
            return "§"
        return "¤" if crash.has_sources and crash.is_foreign(name) else name

    forms = (_EXPECTED, _CONDITION, _SIGN) if _VERDICT.search(text) else (_EXPECTED,)
    for sentence in _SENTENCE_END.split(_WRAPPED.sub(" ", text)):
        masked = TOKEN.sub(mask, _LINE.sub("§", sentence))
        if re.search(r"(?:¤|(?:if|whether) `?§)\W? (?:should|must|will)", masked):
            continue
        results = ("".join(found.groups("")) for form in forms for found in form.finditer(masked))
        if any(map(is_checkable, results)):
            yield sentence


def _runs(text: str, crash: CrashNames) -> bool:
    """Whether the step could pass or fail. One that only reads code or prints a value cannot."""
    instructions = [
        instruction
        for part in _SENTENCE_END.split(text)
        for instruction in _instructions(part, crash)
    ]
    passive = (_READS, _SPECULATES, _SHOWS_ONLY)
    return not instructions or any(
        _GIVES_INPUT.search(instruction) or not any(kind.search(instruction) for kind in passive)
        for instruction in instructions
    )


def _predicted(outcomes: str, crash: CrashNames) -> list[str]:
    """The names that a prediction is about. A place has no value, but for what it returns."""
    names = _names(outcomes, crash)
    if _RETURNS.search(outcomes):
        return names
    return [name for name in names if not _is_place(name, outcomes, crash)]


def _instructions(sentence: str, crash: CrashNames) -> Iterator[str]:
    """Each clause that tells the reader to do something, from its verb on."""
    instructed = False
    for clause in _CLAUSE_END.split(sentence):
        instruction = re.sub(r"^(\w+)\W*: ", r"\1 ", _LEAD_IN.sub("", clause)).rstrip(".;! ")
        continues_statement = clause.startswith("and ") and not instructed
        if not continues_statement and _is_instruction(instruction, sentence, crash):
            instructed = True
            yield instruction


def _is_instruction(clause: str, sentence: str, crash: CrashNames) -> bool:
    """It opens with a verb in its plain form, which has an object and no subject."""
    listed = any(kind.search(clause) for kind in (_LOOKS, _READS, _CHANGES, _SPECULATES, _ASSERTS))
    if re.search("[一-鿿]", clause):
        return listed or bool(_INSTRUMENT.search(clause))
    if _INDIRECT.search(clause) or " " not in clause:
        return " " in clause or bool(_LOOKS.fullmatch(clause))
    verb, head, after, *_ = [*clause.split(), "in", "in"]
    if verb.lower() in GRAMMAR or _NOT_A_VERB.match(verb) or levels.CODE_SHAPE.search(verb):
        return False
    if re.fullmatch(r".*[aeiouy].*ing", verb):
        return bool(re.search(rf"(?i){_BEFORE_GERUND} {verb}|{verb} .* (?:will|would) ", sentence))
    # In `Stale rows break it`, the name is part of a subject.
    named = crash.is_own(head) and (after in GRAMMAR or not after.endswith("s"))
    coded = head[0] not in "(0123456789" and levels.CODE_SHAPE.search(head)
    has_object = named or coded or _OBJECT.match(head) or _INSTRUMENT.search(clause)
    plausible = listed or (has_object and not _BROKEN_CODE.match(sentence))
    return bool(plausible) and not _HAS_OWN_VERB.match(clause)


def _score_instruction(
    instruction: str, context: str, crash: CrashNames, outcomes: str
) -> StepScore:
    instrument, asks = _INSTRUMENT.search(instruction), _ASKS.search(instruction)
    if _CHANGES.search(instruction) and not (instrument or _ASSERTS.search(instruction)):
        return levels.FIX
    invented = any(map(crash.is_foreign, TOKEN.findall(instruction)))
    names = _names(instruction, crash) or ([] if invented else _names(context, crash))
    if _ASSERTS.search(instruction):
        return levels.asserts(names)
    if _SPECULATES.search(instruction) and not (instrument or asks or outcomes):
        return levels.VAGUE
    if names and all(_is_place(name, instruction, crash) for name in names):
        # A place is only where to look. The step must also say at what, or what it returns.
        shows = instrument or asks or _LOOKS.search(instruction) or _SHOWS.search(instruction)
        returns = _RETURNS.search(outcomes) and not all(map(_LINE.match, names))
        if not (shows or returns) or (_FOR_FAULTS.search(instruction) and not outcomes):
            return levels.VAGUE
    return levels.observes(names)


def _names(text: str, crash: CrashNames) -> list[str]:
    """The crash's values that the text names, or failing those its places."""
    cited = [(found[0], int(found[2]), found[1] or found[3]) for found in _LINE.finditer(text)]
    real_lines = [cite for cite, number, file in cited if crash.contains_line(number, file or "")]
    text = _LINE.sub("§", text)
    outright = ("".join(groups) for groups in _USED_AS_NAME.findall(text))
    names = crash.named_in(text)
    names += [name for name in outright if crash.is_own(name) and name.lower() not in GRAMMAR]
    if values := [name for name in names if not _is_place(name, text, crash)]:
        return values
    # With no sources, a name that the trace lacks may still be the program's.
    asked = {"".join(groups) for groups in _ASKED_FOR.findall(text)} - GRAMMAR - crash.identifiers
    invented = asked or any(map(crash.is_foreign, TOKEN.findall(text)))
    if invented and crash.has_sources and not crash.named_in(_WHERE.sub("", text)):
        return []
    return names + real_lines if len(real_lines) == len(cited) else []


def _is_place(name: str, text: str, crash: CrashNames) -> bool:
    """A line, source file, class or function, as against a value such as `cart.size()`."""
    if _LINE.match(name) or re.fullmatch(_FILE, name):
        return True
    *owners, last = name.split(".")
    if re.search(rf"{re.escape(name)}\([^)]", text) or (len(owners) == 1 and name[0].islower()):
        return False
    return crash.is_function(last) or (last[0].isupper() and not last.isupper())
