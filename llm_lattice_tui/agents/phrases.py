"""The words around a label that tell whether a reply gives it as its answer.

Each pattern is matched against the text just before or just after a label. The words are English,
with the commonest negations and answer marks of some other languages.
"""

import re


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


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
SENTENCE_START = _pattern(r"[.!?;。](?=\s)|[。\n]")
# A negation or a condition reaches no further back than one of these.
CLAUSE_START = _pattern(r"\b(?:but|so|therefore|thus|hence)\b|,(?=\s*(?:and )?(?:I|my)\b)|但|所以")
NEGATION = _pattern(
    r"n't\b|\b(?:not|cannot|never|neither|nor|hardly|against|except|without|unlike|than|over"
    r"|instead of|reject\w*|refus\w*|oppos\w*|avoid\w*|exclud\w*|eliminat\w*|rul\w+ out"
    r"|disagree with|wrong|incorrect|unlikely|impossible|nicht|kein\w*|pas|não|niet|nie|не)\b"
    r"|\b(?:no|non|doubt)\b[^:,]*\Z|[不没沒非未别無无][^,:]*\Z|ไม่"
)
# "Anything but yes" has a word that would otherwise start a new clause.
ANYTHING_BUT = _pattern(rf"\b(?:anything|everything|all) but{_OPENERS}\Z")
CONDITION = _pattern(r"\b(?:if|whether|unless|either|suppose|for example)\b|如果")
HEDGE = _pattern(r"\b(?:maybe|perhaps|might|could|should)\b")
OTHERS = _pattern(
    r"\b(?:neighbou?rs?|friends?|peers?|agents?|others|they|them|most|majority|minority|everyone"
    r"|user|prompt|previous\w*|said|says|chose|voted)\b"
)
SPEAKER = _pattern(r"\b(?:I|we|me|my (?:answer|choice|vote|opinion|state))\b")
DECLARATION = _pattern(
    r"(?:\b(?:answer|choice|decision|vote|opinion|state|label|category|response|reply|result"
    r"|antwort|réponse|respuesta|resposta|risposta|ответ)[\s*_\"']*"
    r"(?:[:=>]|(?:is|would be|will be)\b:?)(?:\s*option)?"
    rf"|(?:答案|回答|答え|정답)[是为は:]+|\\boxed\{{){_OPENERS}\Z"
)
FINAL = _pattern(r"\bfinal\b|\\boxed")
CHOICE = _pattern(
    r"\b(?:I|we)\b[\w' ]*\b(?:choose|pick|select|support|prefer|say|vote|answer|adopt|with|for"
    rf"|have|be|keep|want)\b(?: the| state| option| opinion| of| is)*:?{_OPENERS}\Z"
    rf"|我[选選投]择?{_OPENERS}\Z"
)
# "I agree with them" opens with its label.
SPEAKER_OPENS = _pattern(r"\A\W*I (?:\w+ly )?\Z")
# A mark that says "this is my answer", unlike quotes, which may only cite a word.
MARK_OPENS = _pattern(r"(?:\*\*|__|[\[(【])[\s\"'(\[]*\Z")
LIST_JOINT = _pattern(
    rf"{_CLOSERS}(?:[,/|、&]|\s)*(?:(?P<word>or|and|vs\.?|或|还是)\s*)?{_OPENERS}"
)

# --- After a label ---

MARK_CLOSES = _pattern(r"[ \"'.]*(?:\*\*|__|[\])】])")
_PARTICLES = r"(?:[的了吧啊呀だ]|です|ครับ|ค่ะ)?"
# The label ends its phrase, unlike the words in "no idea" and "a good choice".
PHRASE_END = _pattern(
    rf"{_PARTICLES}{_CLOSERS}(?:\Z|[^\w \t]|(?<=[)\]])|(?:because|since|as|I|please|too|indeed)\b"
    r"|(?:is|seems|would be) (?:the |a |my )?(?:good|best|better|right|correct|answer|choice)\b)"
)
REPLY_END = _pattern(rf"{_PARTICLES}(?:[\W_]|</\w+>)*\Z")
LINE_END = _pattern(rf"{_CLOSERS}[.!。]?{_CLOSERS}(?:\n|\Z)")
SENTENCE_END = _pattern(rf"{_CLOSERS}[.!。\n\]}}]")
DENIED = _pattern(
    rf"{_CLOSERS}(?:\?|[-:–—]?\s*(?:(?:is|are|was|seems|would|can|does|will)\s*(?:not|n't|'t)\b"
    r"|(?:is |seems |would be )?(?:wrong|incorrect)\b|(?:is|seems) (?:false|bad|out|unlikely)\b"
    r"|(?:if|unless)\b)|ではな|ではあり|じゃな|不[对對是]|[가이]? ?아니)"
)
SECOND_THOUGHTS = _pattern(r"\b(?:wait|but|however|actually|hmm|let me)\b")
