"""Whatever a model writes, the window gets only the tags that it allows."""

from html.parser import HTMLParser

from dragoman.text import as_markdown, fenced, one_line
from dragoman.ui.highlight import runs
from dragoman.ui.markdown import Block, blocks
from hypothesis import given, settings
from hypothesis import strategies as st

ALLOWED = {"p", "b", "i", "strike", "h3", "h4", "ul", "ol", "li", "blockquote", "table", "tr", "th", "td"}
ALLOWED |= {"code", "div", "br", "hr", "a", "span"}
PIECES = [
    *("<img src=x>", "<object classid=y>", "![a](http://b)", "[a](http://b)", "<http://b>", "[a]: http://b", "&lt;img"),
    *("```", "`", "\n", "\n\n", "- ", "7. ", "> ", "# ", "| a |", "|-|", "**", "_", "\\", '"', "    ", "\x1b[2J", "~~"),
    *("[function:", '[string:"><img>]', "[import:strcmp]", "0x1001860", "]", "word", "<!--", "&#60;b&#62;"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_only_allowed_tags_come_out(vault):
    @settings(max_examples=300)
    @given(texts)
    def check(text):
        for block in blocks(text, vault.facts, ["import:strcmp"]):
            assert "\x1b" not in block.text
            for tag, attributes in Page(block.text).tags if block.language is None else ():
                assert tag in ALLOWED
                assert attributes.keys() <= {"class", "href", "start", "cellspacing"}
                assert attributes.get("href", "go:").startswith("go:")

    check()


@given(texts)
def test_escaped_text_reads_as_it_was(text):
    (block,) = blocks(f"x {as_markdown(text)} x", None)
    assert Page(block.text).text == f"x {one_line(text)} x"


@given(texts.filter(lambda text: "\x1b" not in text), st.sampled_from(["", "c", "asm", "python", "diff"]))
def test_code_survives_its_fence_and_highlighting(code, language):
    assert blocks(fenced(code, language), None) == [Block(code.rstrip("\n"), language)]
    assert "".join(run.text for run in runs(code, language)) == code


def test_a_name_before_its_citation_is_shown_once(vault):
    (block,) = blocks("`strcmp` [import:strcmp], puts ([import:puts]) and `other` [import:puts]", vault.facts)
    assert Page(block.text).text == "strcmp, puts and other puts"


def test_underscores_in_a_citation_are_not_emphasis(vault):
    (block,) = blocks("[import:__libc_start_main] and [function:__a__] *this*", vault.facts)
    assert Page(block.text).text == "__libc_start_main and __a__ this"
