"""Text that is hard on whatever reads Markdown, logs or JSON: openers that are never closed, over and over."""

from hypothesis import strategies as st

SECRET = "ghp_0123456789abcdef"
PIECES = [
    *"a 語\n\r\0\u200b\U000e0078`[>#@{\\",
    *["<!--", "-->", "<?", "<!a", "<a ", '<a "', "<div>\n", "![", "](", "](a (", '](a "', "[a]: b\n", "- ", "```\n"],
    *["\x1b[", "\x1b[0m", "fix ", "##[error]", "error\n", "2027-01-01T00:00:00Z ", "{\n", SECRET, SECRET[:8]],
]


def repeated(piece, letters):
    return (piece * (letters // len(piece) + 1))[:letters]


def odd_texts(letters_max):
    """Most are short. Some have just so many letters, or one more."""
    mixtures = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
    return mixtures | st.builds(repeated, mixtures, st.sampled_from([200, 200, letters_max, letters_max + 1]))
