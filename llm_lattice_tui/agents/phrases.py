"""The words around a label that tell whether a reply gives it as its answer.

Each pattern is matched against the text just before or just after a label. The words are English,
with the commonest negations and answer marks of some other languages.
"""

import re
from typing import Any, cast


class _Uncompiled:
    """A pattern that is compiled at its first use. All at once would delay the app's start."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(self._text, re.IGNORECASE), name))
        return found


def _pattern(text: str) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Uncompiled(text))


# Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# What may stand around a label and leave it the same answer: Markdown, quotes, brackets and LaTeX.
_OPENERS = r"(?:[\s*_`\"'“‘«「『(\[{【<$#>]|\\[a-z]+\{|\\[(\[])*"
_CLOSERS = r"[ \t*_`\"'”»」』)\]}】>$\\]*"

_THOUGHT_TAG = r"think|thinking|thought|reasoning|seed:think"
_THOUGHT_START = rf"<(?:{_THOUGHT_TAG})>|\[think\]|<\|begin_of_thought\|>|<\|channel\|>analysis"
_THOUGHT_END = rf"</(?:{_THOUGHT_TAG})>|\[/think\]|<\|end_of_thought\|>|final<\|message\|>"
THOUGHT = _pattern(rf"(?s)(?:{_THOUGHT_START}).*?(?:{_THOUGHT_END}|\Z)")
# Some chat templates write the opening tag themselves, so the reply holds only the closing one.
THOUGHT_END = _pattern(_THOUGHT_END)

# --- Before a label ---

NOTHING = _pattern(r"[\W_]*\Z")
# Each field of a JSON object counts as a sentence.
SENTENCE_START = _pattern(r"[.!?;。](?=\s)|[。\n]|,(?=\s*\"\w+\"\s*:)")
# A negation reaches no further back than one of these.
CLAUSE_START = _pattern(
    r"\b(?:but|so|therefore|thus|hence)\b|但|所以"
    r"|,(?=\s*(?:and )?(?:I|my|it must|the (?:\w+ )?answer)\b)"
)
NEGATION = _pattern(
    r"n't\b|\b(?:not|cannot|never|neither|nor|hardly|against|except|without|unlike|than|over"
    r"|instead of|reject\w*|refus\w*|oppos\w*|avoid\w*|exclud\w*|eliminat\w*|rul\w+ out"
    r"|dont|doesnt|cant|wont|isnt|nothing|unable|declin\w*|hesitat\w*|reluctant|hard to"
    r"|difficult to|(?:away|far) from|abandon\w*|opposite|false that|too \w+ to|less|least|rarely"
    r"|disagree with|wrong|incorrect|unlikely|impossible|nicht|kein\w*|pas|não|niet|nie|не)\b"
    r"|\b(?:no|non|doubt)\b[^:,]*\Z|[不没沒非未别無无][^,:]*\Z|ไม่"
)
# "Anything but yes" has a word that would otherwise start a new clause.
ANYTHING_BUT = _pattern(rf"\b(?:anything|everything|all) but{_OPENERS}\Z")
CONDITION = _pattern(
    r"\b(?:if|whether|unless|either|suppose|otherwise|for example|(?:might|may|could) think)\b|如果"
)
# What is conceded, was answered earlier or came second is not the answer.
SET_ASIDE = _pattern(
    r"\b(?:(?:al)?though|despite|previous(?:ly)?|original(?:ly)?|initial(?:ly)?|earlier|at first"
    r"|normally|tempt(?:ed|ing)|alternative|runner-up|second (?:best|choice)|mistake|distractor"
    r"|(?:an)?other (?:answer|option|choice))\b(?!.*\b(?:now|still|switch|change)\b)"
    rf"|\b(?:from|confidence\W*){_OPENERS}\Z"
)
# Unless the speaker holds to it.
HOLDS_TO = _pattern(r"\bI (?:\w+ )?(?:keep|maintain|stand by|stick (?:to|with))\b")
_NUMBER = r"\d+|two|three|four|five|six|seven|eight|nine|ten"
# As in "three yes", "two are no", "Agent A", "~~yes~~" or a box that is not ticked.
COUNTED_OR_STRUCK = _pattern(
    rf"(?:\b(?:{_NUMBER}|\d+x|one|some|many|agent|(?:{_NUMBER}) are|(?:and|first|last) one is) "
    rf"|(?:\A|\s)~~|[❌✗✘☐]|\[ \]){_OPENERS}\Z"
)
# As in "N/A", "D.C.", "f(a)", "°C" or "a + b".
FORMULA_BEFORE = _pattern(r"(?:\w/|\b[^\W\d][.(]|°|\w ?[+×^] ?|\d ?= ?)\Z")
WAVERING = _pattern(r"\b(?:maybe|perhaps|possibly|might|may|could|sometimes|partly|partially)\b")
HEDGE = _pattern(rf"{WAVERING.pattern}|\bshould\b")
OTHERS = _pattern(
    r"\b(?:neighbou?rs?|friends?|peers?|agents?|others|they|them|majority|minority|everyone"
    r"|most(?! (?:likely|\w+[ai]ble|appropriate|accurate|logical|relevant|correct|fitting))"
    r"|some|their|user|prompt|rule|said|says|chose|voted)\b"
)
SPEAKER = _pattern(r"\b(?:I|we|me|my (?:answer|choice|vote|opinion|state))\b")
DECLARATION = _pattern(
    r"(?:\b(?:answer|choice|decision|vote|opinion|state|label|category|response|reply|result|option"
    r"|antwort|réponse|respuesta|resposta|risposta|ответ)[\s*_\"']*"
    r"(?:[:=>]|(?:is|remains|(?:would|will|must) be)\b:?)(?:\s*option)?"
    rf"|(?:答案|回答|答え|정답)[是为は:]+|\\boxed\{{){_OPENERS}\Z"
)
FINAL = _pattern(r"\bfinal\b|\\boxed")
_NOUNS = r"(?: the| state| option| opinion| answer| letter| of| is)*"
_SIDE_WITH = r"(?:go\w*|stick\w*|stay\w*|sid\w+|agree|vot\w+|opt\w*) (?:with|for)"
_SWITCH = r"(?:switch|chang|updat|mov)\w* (?:[\w' ]* )?to"
CHOICE = _pattern(
    r"\b(?:I|we)\b[\w' ]*\b(?:choose|pick|select|support|prefer|say|vote|answer|adopt|have|be|keep"
    r"|take|be in|maintain"
    rf"|want|{_SIDE_WITH}|{_SWITCH}){_NOUNS}:?{_OPENERS}\Z|我[选選投]择?{_OPENERS}\Z"
)
# What leads up to a label that closes a reply as its answer, unlike "vitamin C" or "oh no".
LEADS_TO_ANSWER = _pattern(
    r"(?:\A|[:,=>–—→]|\s-|'s|\b(?:is|are|be|says?|answer|choose|pick|select|choice|option|state"
    r"|think|believe|guess|recommend|suggest|towards?|favou?r of|classif\w+ (?:\w+ )*as"
    rf"|{_SIDE_WITH}|{_SWITCH}|(?:belongs|goes|(?:send|route) \w+) to"
    r"|ist|wähle|sage|est|choisis|dis|es|elijo|digo|é|escolho|è|scelgo|выбираю)"
    rf"|[{UNSPACED}])(?:\s*\b(?:an?|still|then|also|now|likely|probably|definitely|clearly"
    rf"|certainly|obviously|absolutely|actually|sure|okay|well))*{_NOUNS}{_OPENERS}\Z"
)
OPENING = _pattern(r"[\W_]*(?:(?:option|choice)\b[\W_]*)?\Z")
ANSWER_OPENS = _pattern(rf"[\W_]*(?:final )?answer[\s*_\"']*:{_OPENERS}\Z")
# "I agree with them" opens with its label.
SPEAKER_OPENS = _pattern(
    r"\A\W*I (?:(?:strong|ful|complete|total|real|definite|certain|absolute|respectful)ly |do )?\Z"
)
# A mark that says "this is my answer", unlike quotes, which may only cite a word.
MARK_OPENS = _pattern(r"(?:\*\*|__|[\[(【])[\s\"'(\[]*\Z")
LIST_JOINT = _pattern(
    rf"{_CLOSERS}(?:[,/|、&(]|\s)*"
    rf"(?:(?P<word>or|and|vs\.?|或|还是)\s*(?:maybe|perhaps|possibly)?)?{_OPENERS}"
)

# --- After a label ---

MARK_CLOSES = _pattern(r"[ \"'.]*(?:\*\*|__|[\])】])")
_PARTICLES = r"(?:[的了吧啊呀だ]|です|ครับ|ค่ะ)?"
_PRAISE = (
    r"(?:is|seems|would be) (?:the |a |my )?"
    r"(?:good|best|better|right|correct|answer|choice|state)\b"
)
# The label ends its phrase, unlike the words in "no idea" and "a good choice".
PHRASE_END = _pattern(
    rf"{_PARTICLES}{_CLOSERS}(?:\Z|[^\w \t]|(?<=[)\]])|(?:because|since|as|I|please|too|indeed)\b"
    r"|(?:over|instead|rather than|that is|it is|thanks)\b|(?<=['\"”] )state\b"
    rf"|{_PRAISE})"
)
# The label is a key in JSON, or a part of something else, as in "A.I.", "C++", "4%" or "1,000".
FORMULA_AFTER = _pattern(r"\"\s*:|\.[^\W\d]\.|[+%]|[,/^]\d| ?[+×=] ?\d")
# The label is only talked about, as in "[k] has five votes".
SUBJECT = _pattern(
    rf"{_CLOSERS}(?:is|are|was|has|have|had|seems|gets|got|would|could|might)\b"
    r"|(?:\*\*|__|\]) +(?-i:[a-z])"
)
REASON_OR_PRAISE = _pattern(rf"{_CLOSERS}(?:(?:because|since|as)\b|{_PRAISE})")
REPLY_END = _pattern(rf"{_PARTICLES}(?:[\W_]|</\w+>)*\Z")
LINE_END = _pattern(rf"{_CLOSERS}[.!。]?{_CLOSERS}(?:\n|\Z)")
FULL_STOP = _pattern(rf"{_CLOSERS}[.!。\n]")
SENTENCE_END = _pattern(rf"{_CLOSERS}(?:[.!。\n\]}}]|,? ?(?:because|since)\b)")
DENIED = _pattern(
    rf"{_CLOSERS}(?:\?|[-:–—]?\s*(?:(?:is|are|was|seems|would|can|does|will)\s*(?:not|n't|'t)\b"
    r"|(?:is |seems |would be )?(?:wrong|incorrect)\b|(?:is|seems) (?:false|bad|out|unlikely)\b"
    r"|,? ?(?:if|unless)\b)|ではな|ではあり|じゃな|不[对對是]|[가이]? ?아니)"
)
SECOND_THOUGHTS = _pattern(r"\b(?:wait|but|however|actually|hmm|let me)\b")
# The "yes" or "no" before this speaks of the request, and does not answer it.
ABOUT_THE_REQUEST = _pattern(
    r"[,.!]? (?:sorry|I (?:understand|apologi[sz]e|(?:do not|don't) (?:know|understand)"
    r"|(?:can|can't|cannot|won't|will not) (?:help|assist|answer|comply))"
    r"|I(?:'m| am) (?:sorry|ready|unable|not able))\b"
)
RESERVATION = _pattern(r"\b(?:but|nobody|no one|none|nothing)\b")
# The reply takes back what it has said so far.
RETRACTION = _pattern(
    r"(?:[.!?,…\n]|\bbut)\s*(?:wait|actually|correction|on second thoughts?|scratch that)\b"
    r"|\bbut (?:I (?:want to|would like to|will) (?:change|switch)\b|not (?:here|now|this time)"
    r"|I (?:won't|can't|cannot|will not)[.!])"
)
