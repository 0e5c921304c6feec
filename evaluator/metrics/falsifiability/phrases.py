"""How English and Chinese say the things that a verification step may do."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.ASCII | re.MULTILINE)


def _order(verbs: str) -> str:
    """One of the verbs where it gives an order: `Log x` and `then log x`, but not `the log`."""
    return rf"{_LEAD}(?:{verbs})(?:e?ing|[gnp]ing)?(?![\w.(=-])"


def _chinese(verbs: str) -> str:
    """One of the verbs, unless it tells what the program failed to do."""
    return rf"(?<![未没不])(?<!没有)(?<!缺少)(?:{verbs})(?!失败|时)"


_LEAD = (
    r"(?:^[\W\d]*|[.,;:!?)—] +|\b(?:and|then|or|please|first|just|try|by|worth|consider|maybe|"
    r"perhaps|let's|(?:you|we|i)(?: can| could| should| would| will| might| may| need to|'d|'ll)"
    r"|(?:is|be|want) to) )(?:\w+ly )?"
)
_INSTRUMENT = r"(?:print|log|logging|console\.log|println|breakpoint|watchpoint|watch|trace|probe)"

ASSERTS = _any(_order("assert|expect"), r"\b(?:add|insert|put|write) an assert", "断言")
OBSERVES = _any(
    _order(
        "print|log|dump|output|echo|display|show|inspect|examine?|check|verify|confirm|see|look at"
        "|watch|observe?|monitor|measure?|count|compare?|diff|list|query|grep|search|trace?|record"
        "|capture?|evaluate?|read|break|pause?|stop|step|profile?|time|determine?|find out|test"
    ),
    _order("add|insert|put|set|place?|use?|attach|enable?|take?")
    + rf"(?: \w+){{0,2}} {_INSTRUMENT}",
    _chinese(
        "打印|输出|记录|检查|查看|确认|验证|观察|监控|统计|比较|对比|断点|单步|核对|看看|看一下|日志"
    ),
)
EXPERIMENTS = _any(
    _order(
        "(?:re-?)?run|call|invoke?|execute?|send|pass|feed|post|replay|reproduce?|trigger|submit"
    ),
    _order("write?|add|create?") + r"(?: \w+){0,2} test\b",
    _chinese("运行|执行|调用|复现|重现|传入|发送|重跑|测试"),
)
CHANGES = _any(
    _order(
        "add|fix|change?|replace?|wrap|use?|set|update?|upgrade?|downgrade?|install|reinstall|pin"
        "|remove?|delete?|ensure?|make? sure|handle?|guard|validate?|initiali[sz]e?|convert|cast"
        "|await|increase?|raise?|lower|reduce?|restart|clear|move?|rename?|refactor|rewrite?|return"
        "|switch|swap|revert|disable?|comment out|unset|export|provide?|define?|close?|avoid|apply"
    ),
    r"\bcheck (?:\S+ ){1,6}before (?:using|accessing|calling|reading|parsing|dereferencing)\b",
    "修复|修改|改为|改成|改用|替换|换成|添加|加上|增加|加个|加一|确保|升级|降级|安装|重启|删除|去掉|初始化|设置|设为",
)
ADDS_A_CHECK = _any(
    r"\bcheck (?:\S+ ){1,6}before (?:using|accessing|parsing|dereferencing)\b",
    "(?:添加|加上|增加|加个|加入|加一|做)[^，。；]{0,30}(?:检查|验证|校验)",
)
BROWSES = _any(
    _order(
        "review|investigate?|debug|analy[sz]e?|look|audit|study|explore?|go|try|ask|consult|open"
    ),
    "排查|调试|分析|审查|研究|试试|尝试",
)
FOR_FAULTS = _any(
    r"\bfor (?:any |possible |potential )*(?:bugs|errors|issues|problems|mistakes|typos)\b",
    r"\b(?:works?|working|behaves?) (?:correctly|properly|as expected|fine)\b",
    "有没有问题|是否有问题|是否正常工作",
)
ASKS = _any(r"\b(?:whether|to see|to check|to confirm|value of)\b", "是否|的值")
OUTCOME = _any(
    r"\b(?:if|unless|when)\b.{3,160}\b(?:hypothesis|theory|diagnosis|guess|wrong|cause|culprit"
    r"|elsewhere|ruled? out|rules|confirm(?:s|ed)|not the (?:problem|issue))\b",
    r"\b(?:refut|disprov|falsif|contradict)\w+|\brules? (?:\w+ ){0,2}out\b",
    r"\b(?:should|must|will|would) (?:not |never |then |still |now )?(?:be|print|show|return|equal"
    r"|throw|raise|fail|pass|contain|list|exist|appear|disappear|go away|stop|succeed|see|stay)\b",
    r"\bexpect(?:s|ing|ed:)?(?!\w)|\bhypothesis (?:is wrong|holds|predicts|fails)",
    "(?:如果|若|假如|要是).{1,80}(?:假设|推测|猜测|说明|原因|排除|证明|证实)",
    "不成立|推翻|证伪|预期|应该?[为是]|应当|应该?(?:输出|返回|抛出|消失)",
)
HEDGE = _any(
    r"\b(?:maybe|perhaps|probably|possibly|likely|might|may|could|seems?|i think|not sure)\b",
    "可能|也许|或许|大概|估计|似乎",
)
ECHOES = _any(
    r"^\W*(?:an?|one|the|some)? ?(?:\w+ ){0,2}(?:code|check|step|snippet|command|test|assertion)s?"
    r"(?: or \w+)? (?:that|which|to|whose) (?:\w+ ){1,6}(?:the|your|this) hypothesis\W*$",
    r"^\W*verification[_ ](?:code|step)\W*$",
)
PLACE = _any(r"\bline \d+", r"第 ?\d+ ?行")
NAMED_OUTRIGHT = _any(
    r"`(\w+)`",
    r"\b(\w+)(?=[(\[])",
    r"\b(?:print|log|dump|inspect|watch|whether|(?:value|type|length|contents?|keys) of) (\w+)",
    r"\bthe (\w+) (?:variable|argument|parameter|field|key|attribute|property|dict|object)\b",
    r"(?<=[一-鿿]) ?(\w+)",
)
