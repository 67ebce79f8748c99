import subprocess
import sys

import pytest

from mipsvm.text import tokenize


@pytest.mark.parametrize(
    "text", ["Isn't", "isn’t", "is n't", "ISNT", "isn&#39;t", "isn`t", "isn´t", "is not"]
)
def test_every_spelling_of_a_negation_gives_the_same_tokens(text):
    assert tokenize(text) == ["is", "not"]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("I can't, won't and cannot", "i can not will not and can not"),
        ("Dull.<br /><br/>Very<BR>dull", "dull very dull"),
        ('<a href="x.html">see</a> &lt;i&gt;this&lt;/i&gt;', "see this"),
        ("fish &amp; chips, &amp;quot;hot&amp;quot;", "fish chips hot"),
        ("rock&regret", "rock regret"),
        ("I <3 it, a <b and c> d", "i 3 it a b and c d"),
        ("Cafe\u0301 CAFÉ Straße ﬁne ＧＯＯＤ", "café café strasse fine good"),
        ("बहुत अच्छी", "बहुत अच्छी"),
        ("很好看", "很 好 看"),
        ("wow!!👍❤\ufe0f why?", "wow ! ! 👍 ❤ why ?"),
        ("one\x85two\xa0three\u200bfour hy\xadphen _five_", "one two three four hyphen five"),
        (" ... \n", ""),
    ],
)
def test_tokens_are_those_written_out_here(text, tokens):
    assert tokenize(text) == tokens.split()


def test_the_tokenizer_loads_no_heavy_library():
    code = "import sys; from mipsvm.text import tokenize; print({'gensim', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
