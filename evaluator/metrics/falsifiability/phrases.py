"""How English and Chinese say the things that a verification step may do."""

import re

_OPENING = (
    r"(?:^[\W\d]{0,8}+|[.,;:!?—] +|\b(?:and|then|so|please|first|just|try|maybe|perhaps|let's"
    r"|(?:you|we|i)(?: can| could| should| would| will| might| may| need to|'d|'ll)"
    r"|(?:is|be|want|try) to) )(?:\w+ly )?"
)
_BEFORE_GERUND = (
    r"(?:\b(?:try|by|worth|consider|suggest|recommend) |^(?=.*\b(?:will|would|should)\b))"
)
_NOT_A_NOUN = r"(?![\w.(<=-]| (?:is|was|are|shows|says|fails|failed)\b)"
_NOT_NEGATED = "(?<![未没不的])(?<!没有)(?<!缺少)"
_NOT_NARRATED = "(?!了|[^，。；]{0,24}(?:失败|时[出报崩发]))"
_INSTRUMENT = (
    r"(?:print|log|logging|println|breakpoint|watchpoint|watch|probe|counter|timer|debugger|pdb"
    r"|gdb|profiler|dump|snapshot|test)s?\b"
)
# The `if` of "check if" asks a question, and sets no condition.
_IF = (
    r"(?:(?<!check )(?<!see )(?<!verify )(?<!determine )(?<!confirm )\bif|\bunless"
    r"|(?:^|[.;] )should (?:the|it|this|that))\b"
)
_CLAIM = "hypothesis|theory|diagnosis|explanation|guess"
_PRINTING = "print out|print|log|dump|inspect|watch"


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.ASCII | re.MULTILINE)


def _order(verbs: str) -> str:
    """One of the verbs where it gives an order: `log x` and `try logging x`, but not `the log`."""
    stems = "|".join(verb.removesuffix("e") for verb in verbs.split("|"))
    return rf"(?:{_OPENING}(?:{verbs})|{_BEFORE_GERUND}(?:{stems})[gnpt]?ing){_NOT_A_NOUN}"


def _chinese(verbs: str) -> str:
    """One of the verbs, unless it is a noun or tells what the program did or failed to do."""
    return f"{_NOT_NEGATED}(?:{verbs}){_NOT_NARRATED}"


ASSERTS = _any(_order("assert"), r"\b(?:add|insert|put|write) an assert", _chinese("断言"))
OBSERVES = _any(
    _order(
        f"{_PRINTING}|output|echo|puts|display|show|examine|check|verify|confirm|see|look at"
        "|look in|look for|observe|monitor|measure|count|compare|diff|list|query|select|grep|search"
        "|trace|record|capture|evaluate|break|pause|step|profile|time|determine|find out|test"
        "|run|rerun|re-run|call|invoke|execute|send|pass|feed|post|replay|reproduce|trigger|submit"
        "|simulate|mock|stub|retry|double-check"
    ),
    _order("add|insert|put|set|place|use|attach|enable|take|write|create")
    + rf"(?: \w+){{0,3}} {_INSTRUMENT}",
    _order("use") + rf" .{{1,40}} to (?:{_PRINTING}|check|see|verify|confirm|list|show)\b",
    rf"^(?:at|in|inside|on|before|after|just|right) .{{1,60}} (?:{_PRINTING}) ",
    r"\bbe (?:printed|logged|dumped|inspected)\b|\ba (?:\w+ )?(?:log|dump|printout) of\b",
    r"^(?:is|are|does|what) .*\?",
    _chinese(
        "打印|打出|输出|记录|检查|查看|确认|验证|观察|监控|统计|比较|对比|断点|单步|核对"
        "|看看|看一?下|[加打][^，。；]{0,4}日志|运行|执行|调用|复现|重现|传入|发送|重跑|测试"
    ),
)
CHANGES = _any(
    _order(
        "add|fix|change|replace|wrap|use|set|update|upgrade|downgrade|install|reinstall|pin|remove"
        "|delete|ensure|make|handle|guard|validate|initialise|initialize|convert|cast|await|modify"
        "|increase|raise|lower|reduce|restart|clear|move|rename|refactor|rewrite|return|switch"
        "|swap|revert|disable|comment out|unset|export|provide|define|close|avoid|apply|implement"
        "|insert"
    ),
    r"\bcheck (?:\S+ ){1,6}before (?:using|accessing|reading|parsing|dereferencing)\b",
    r"\bcheck for (?:null|undefined|none)\b",
    "(?:添加|加上|增加|加个|加入|加一)(?![^，。；]{0,24}(?:日志|断点|打印|断言))",
    "修复|修改|改为|改成|改用|替换|换成|确保|升级|降级|安装|重启|删除|去掉|设为|设置(?!.{0,3}断点)|避免|判空",
)
BROWSES = _any(
    _order(
        "review|investigate|debug|analyse|analyze|look|read|audit|study|explore|go|try|ask|open"
    ),
    "排查|调试|分析|审查|研究|试试|尝试",
)
FOR_FAULTS = _any(
    r"\bfor (?:any |possible |potential )*(?:bugs|errors|issues|problems|mistakes|typos)\b",
    r"\b(?:works?|working|behaves?) (?:correctly|properly|as expected|fine)\b",
    "有没有问题|是否有问题|是否正常工作",
)
ASKS = _any(r"\b(?:see|observe) (?:if|whether|what|how|which)\b|\bto see\b", "看看?是否|观察")

VERDICT = _any(
    rf"(?:{_IF}|\botherwise\b).{{3,160}}\b(?:{_CLAIM}"
    r"|(?:is|am|'m|are) (?:wrong|mistaken|incorrect)"
    r"|(?:the|another) (?:cause|culprit|problem|issue)"
    r"|elsewhere|something else|confirm(?:s|ed)|(?:it|this|that)(?: is not|'s not| isn't) an?)\b",
    r"\b(?:refut|disprov|falsif|contradict)\w*|\brule[sd]? (?:\w+ ){0,2}out\b",
    r"\b(?:hypothesis|theory) (?:is (?:wrong|false|right|correct)|holds|predicts|fails)",
    r"\b(?:means|proves) (?:that )?(?:i|we)(?:'m|'re| am| are| was| were) (?:wrong|right|mistaken)",
    "(?:如果|若|假如|要是|只要).{1,80}(?:假设|推测|猜测|说明|原因|排除|证明|证实)|不成立|推翻|证伪",
)
REFUTATION = _any(
    rf"{_IF}.{{3,160}}\b(?:mistaken|refuted|disproved|falsified|ruled out"
    rf"|(?:{_CLAIM}|assumption|idea|i|we|this|that|it)(?:'\w+| \w+){{0,3}} wrong"
    r"|not the (?:\w+ )?(?:cause|culprit|problem|issue|reason|bug|fault|trigger|source))\b",
    r"\bwould (?:refute|disprove|falsify|contradict|rule)\b|\b(?:refuted|disproved|wrong) if\b",
    "(?:如果|若|假如|要是|只要).{1,80}(?:不成立|假设错误|排除|推翻)",
)
PREDICTION = _any(
    r"\b(?:should|must|will|would)(?:n't| not| never| then| still| now| no longer)? "
    r"(?:be(?! logged| printed| dumped| inspected| worth| helpful| useful| enough| sufficient"
    r"| informative| wise| a good)|(?:show|see)(?! (?:you |us )?(?:wh|if|how))|print|return|equal"
    r"|throw|raise|fail|pass|get|contain|list|exist|appear|disappear|go away|stop|succeed|stay"
    r"|have)\b",
    r"(?:#|//) ?(?:output:|prints |[=-]> )",
    r"\bexpect(?:s|ing|ed(?: \w+)?:)?(?![\w(])|\bconfirms (?:it|this|the)\b",
    "预期|期望|应(?:为|是|输出|返回|抛出)",
    "应[当该](?!先?(?:检查|查看|确认|验证|添加|使用|修改)|(?:能|可以)(?:找到|定位))",
)
HEDGE = _any(
    r"\b(?:maybe|perhaps|probably|possibly|likely|might|may|could|seems?|i think|not sure)\b",
    "可能|也许|或许|大概|估计|似乎",
)
ECHO = _any(
    r"\b(?:code|check|step|snippet|command|test|assertion)s? (?:that|which|to|whose) "
    r"(?:[a-z]+ ){1,8}(?:the|your|this) hypothesis\b",
    r"^\W*verification[_ ](?:code|step)\W*$",
    "验证.?假设的",
)

PLACE = _any(r"\bline \d+", r"第 ?\d+ ?行")
NAMED_OUTRIGHT = _any(
    r"`(\w+)`",
    r"\b(\w+)(?=[(\[]| ?[一-鿿]| ?[=!]=)",
    rf"\b(?:{_PRINTING}|whether|if|that|(?:value|type|length|contents?|keys) of) (\w+)",
    r"\b(\w+) (?:variable|argument|parameter|field|key|attribute|property"
    r"|dict|object|list|array)\b",
    r"\b(?:variable|argument|parameter|field|key|attribute|property) ['\"]?(\w+)",
    r"[一-鿿] ?(\w+)",
)
