from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kcojit.report.markdown import code, table
from kcojit.terminal import printable


@given(st.text("a_*`|<>@&[]( )#", min_size=1).filter(str.strip))
def test_a_name_in_a_table_renders_exactly(name):
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(table(["A", "B"], [[code(name), "end"]]))

    cells = [[(child.type, child.content) for child in token.children] for token in tokens if token.children]
    assert cells[2:] == [[("code_inline", printable(name))], [("text", "end")]]


def test_a_subject_cannot_steer_a_terminal_or_a_runner():
    assert printable("a\x1b[2J\nb\u202e\udce9") == r"a\x1b[2J\nb\u202e\udce9"
    assert printable("  ::error::x ##[group]") == "  : :error::x ## [group]"
