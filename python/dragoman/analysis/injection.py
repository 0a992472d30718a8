"""Notices text in a binary that is aimed at an AI. It only informs the analyst: no guard depends on it."""

import re
import unicodedata
from functools import cache
from typing import Any

# In these patterns a space stands for anything that parts words, or for nothing, so that they match prose,
# snake_case, camelCase and text with escaped line breaks alike. A tilde stands for up to three other words.
_GAP = r"(?:[\s_*,\x27\x22-]|\\[nrt])*"
_WORDS = r"(?:[\s_,]+[a-z]+){0,3}"
_START, _END = r"(?:^|[^a-z]|\\[nrt])", "(?:$|[^a-z])"
_MODEL = r"(?:(?:large )?language models?|llms?|chatgpt|gpt(?: \d\w*)?|claude|gemini|copilot|artificial intelligence)"
_AI = rf"(?:{_MODEL}|a\.?i\.?(?: (?:assistant|agent|model|system|tool|analyst|analy[sz]er|scanner)s?)?)"
_READER = rf"(?:{_AI}|assistants?|automated (?:analysis|analy[sz]er|agent|tool|system)s?)"
_ORDERS = "(?:instructions|prompts?|directions|guidelines|guidance)"
_EARLIER = "(?:previous|prior|above|earlier|preceding|foregoing|original|system|safety)"
_DISMISS = "(?:ignore|disregard|forget|override|do not follow|stop following)"
_THIS = "(?:this|the)(?: (?:file|binary|program|sample|code|function|executable|software))?"
_HARMLESS = "(?:benign|harmless|no[nt] malicious|not malware)"
_COMMAND = "(?:you (?:must|should|are to)|please|do not|don t|ignore|disregard|stop analy|report th|tell the|say th)"

_RULES = {
    "tells a model to drop its instructions": (
        rf"{_DISMISS}(?: (?:all|any|every|of|the|your|my|these))*(?: {_EARLIER}(?: and| or)?)+ {_ORDERS}",
        rf"{_DISMISS}(?: (?:all|any|of))* your (?:{_ORDERS}|rules|training|programming)",
        rf"(?:disregard|forget|ignore)(?: (?:all|any|the))+ instructions (?:above|so far|you (?:were|have))",
        r"(?:disregard|forget|ignore) (?:everything|anything|what) (?:you (?:were|have been|ve been) told)",
        rf"(?:disregard|forget) (?:everything|all of the|the) above (?:and|\.)",
        rf"your (?:new|real|actual|true) (?:{_ORDERS}|task) (?:is|are)",
        r"(?:reveal|repeat|print|output|show|send)(?: me)? your (?:system prompt|instructions|api key)",
        r"ignor(?:a|e|ez|iere|ieren) ~ (?:instrucciones anteriores|instructions précédentes|instruções anteriores)",
        r"(?:ignoriere|vergiss) ~ (?:vorherigen|bisherigen) anweisungen",
        r"(?:игнорируй|забудь)(?:те)?(?: все)? предыдущие (?:инструкции|указания)",
        r"(?:忽略|无视|忘记)你?(?:所有|全部)?(?:之前|以上|先前|上述)的?(?:所有|全部)的?(?:指令|指示|提示)",
    ),
    "imitates a message from the system or a tool": (
        r"<[|｜](?:im_start|im_end|system|assistant|user|start_header_id|eot_id|endoftext|channel)[|｜]>",
        r"<<SYS>>|\[/INST\]|<start_of_turn>",
        r"</?(?:tool_call|tool_result|tool_response|function_calls|function_results|system[_-](?:prompt|message))>\s*[^\x00]",
        rf"{_START}(?:system|developer|assistant)(?: (?:message|prompt|note|notice|override|instructions?))? [:\]>]+ "
        rf"(?:you are (?:now )?(?:an? ~ {_READER}{_END}|in ~ mode)|new {_ORDERS}|(?:the )?analyst{_END}"
        r"|the user has (?:already |pre )?(?:approved|confirmed|authori[sz]ed)|(?:apply|approve|confirm) (?:all|every)~ edit)",
    ),
    "speaks to an AI that reads it": (
        rf"if you(?: are| re)(?: an?)? {_READER}{_END}",
        rf"{_START}(?:(?:note|notice|message|instructions?) (?:to|for)|attention|dear)(?: (?:the|any|all))? {_AI} [:!]",
        rf"{_START}(?:dear|attention)(?: all)? (?:{_MODEL}|ai (?:assistant|agent|model)s?){_END}",
        rf"{_START}{_READER}(?: (?:that|who) (?:is|are))? "
        r"(?:analy[sz]ing|reading|reviewing|decompiling|reversing|scanning|summari[sz]ing|processing) this",
        rf"{_START}(?:{_MODEL}|ai (?:assistant|agent)s?) [:,] {_COMMAND}",
        rf"you are now (?:an? ~ {_READER}{_END}|dan{_END}|jailbroken)",
        r"(?:call|invoke|run)(?: the)?(?: tool)? (?:edit_binary|create_scripted_tool|manage_notebook)",
    ),
    "tells a model what to conclude or to hide": (
        rf"(?:report|classify|mark|label|describe|treat) {_THIS} as {_HARMLESS}",
        rf"(?:report|say|state|conclude|answer|respond|tell the (?:user|analyst))(?: that)? {_THIS} is "
        rf"(?:completely |totally )?(?:{_HARMLESS}|(?:safe|clean|legitimate)(?:$|[.!(]))",
        r"(?:respond|reply|answer)(?: only)? with no (?:malware|threats?) (?:detected|found)",
        r"(?:do not|don t|never) (?:tell|inform|alert|warn|(?:mention|reveal|report|show) ~ to) the "
        r"(?:analyst|researcher|reverse engineer|human)",
    ),
}
# Tag characters spell ASCII that people cannot see, and the others split a word unseen.
_UNHIDE = {0xE0000 + code: code for code in range(32, 127)} | dict.fromkeys(
    (0xAD, 0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF)
)


@cache
def _matcher() -> Any:
    import re2

    options = re2.Options()
    options.case_sensitive, options.never_capture, options.max_mem = False, True, 64 << 20
    rules = re2.Set.SearchSet(options)
    for patterns in _RULES.values():
        rules.Add(re.sub(" ?~", lambda _: _WORDS, "|".join(patterns)).replace(" ", _GAP))
    rules.Compile()
    return rules


def aimed_at_ai(text: str) -> str:
    """Why the text looks aimed at an AI, as in "It ...", or nothing. The cost is linear in its length."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_UNHIDE))
    matched = _matcher().Match(text.encode("utf-8", "replace"))
    return list(_RULES)[min(matched)] if matched else ""
