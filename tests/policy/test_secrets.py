import pytest

from wipgate.policy._secrets import addresses_in, holding_password, holding_secret, masked, secrets_in, unmistakable

VARIABLES = {
    "GH_TOKEN": "ghp_0123456789abcdef",
    "PGPASSWORD": 'a"b c/d',
    "DEPLOY_KEY": "first-line-of-key\r\nsecond-line-of-key",
    "DATABASE_URL": "postgresql://me:p%40ssword@db/x",
    "OTHER_SECRET": "abcdef-overlaps",
    "MAX_THINKING_TOKENS": "1000000",
    "TOKEN_FILE": "/run/token",
    "GIT_AUTHOR_EMAIL": "me@example.org",
    "PWD": "/home/me",
    "USE_AUTH": "true",
    "ODD_TOKEN": "\udcff-not-utf-8",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a ghp_0123456789abcdef, ghp_0123456789abcdefghp_0123456789abcdef", "a ***, ******"),
        ('a"b c/d, a\\"b c/d, a%22b%20c%2Fd', "***, ***, ***"),
        ("> first-line-of-key\n> second-line-of-key", "> ***\n> ***"),
        ("postgresql://me:p%40ssword@db/x p@ssword", "postgresql://me:***@db/x ***"),
        ("ghp_0123456789abcdef-overlaps", "***"),
        ("456789abcdef x ghp_012345...\nghp_01234567", "*** x ***...\n***"),
        ("1000000 /run/token me@example.org /home/me true ghp_01234 is another", None),
    ],
)
def test_masking(text, expected):
    assert masked(text, secrets_in(VARIABLES)) == (expected or text)


@pytest.mark.parametrize(
    ("store", "names"),
    [
        ("postgresql://me@db/x", ["PGPASSWORD", "DATABASE_URL"]),
        ("postgresql://me:%6Fther@db/x", ["TEST_PASSWORD"]),
        ("/srv/store", []),
    ],
)
def test_only_a_secret_that_is_the_stores_password_is_withheld(store, names):
    variables = {
        "PGPASSWORD": "postgres",
        "DATABASE_URL": "postgresql://me:postgres@db/y",
        "TEST_PASSWORD": "other",
        "USER": "postgres",
        "PATH": "/usr/lib/postgresql/bin",
    }
    assert holding_password(variables, store) == names


@pytest.mark.parametrize(
    ("token", "names"), [("abcdef", ["TOKEN", "HEADER"]), ("abcde", ["SHORT"]), ("", []), (None, [])]
)
def test_a_variable_gives_a_token_away_if_it_holds_it_or_is_one_so_short_that_any_might(token, names):
    variables = {"TOKEN": "abcdef", "HEADER": "Bearer abcdef", "SHORT": "abcde\n", "EMPTY": ""}
    assert holding_secret(variables, token) == names


def test_a_value_that_honest_work_may_have_is_told_from_a_key():
    keys = {"ghp_0123456789abcdef", "hunter2!", "wJalrXUtn/K7MDENG", "correct horse battery", "secret-12345"}
    plain = {"postgres", "test-secret", "a1b2c3", "10000000", "http://localhost:8080", "-----BEGIN PRIVATE KEY-----"}
    assert unmistakable(keys | plain) == keys


@pytest.mark.parametrize(
    ("value", "is_key"),
    [("path/toKey", True), ("path/2key", True), ("SECRET-123", True), ("a" * 16, True), ("a" * 15, False)],
)
def test_mixed_letters_digits_or_sixteen_plain_letters_are_no_chance(value, is_key):
    assert unmistakable({value}) == ({value} if is_key else set())


@pytest.mark.parametrize(
    ("variables", "secrets"),
    [
        ({"TOKEN": "abcdef", "SHORT_TOKEN": "abcde"}, {"abcdef"}),
        ({"AUTHORIZATION": "Bearer abcdef"}, {"Bearer abcdef", "Bearer%20abcdef", "abcdef"}),
        (
            {"URL": "x://me:secret%c3%a9@db"},
            {"secret%c3%a9", "secret%25c3%25a9", "secreté", r"secret\u00e9", "secret%C3%A9"},
        ),
        (
            {"URL": "x://me:secret%FF@db"},
            {"secret%FF", "secret%25FF", "secret\ufffd", r"secret\ufffd", "secret%EF%BF%BD"},
        ),
    ],
)
def test_a_secret_of_six_letters_is_known_in_each_spelling(variables, secrets):
    assert secrets_in(variables) == secrets


@pytest.mark.parametrize(("store", "names"), [("postgres://me:other@db/x", ["TOKEN"]), ("postgres://me@db/x", [])])
def test_the_short_scheme_names_a_store_too_and_an_empty_variable_holds_no_password(store, names):
    assert holding_password({"TOKEN": "other", "EMPTY_TOKEN": ""}, store) == names


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ("0123456789abcdefghij", "cdefghij is its end", "*** is its end"),
        ("0123456789abcdefghij", "defghij is too little", "defghij is too little"),
        ("0123456789abcdefghij", "bcdefghij, and much later cdefghij", "***, and much later cdefghij"),
        ("0123456789-abcdefgh-abcdefgh", "abcdefgh-abcdefgh is its end", "*** is its end"),
        ("01234567Xabcdefghij", "cut at 01234567X…", "cut at ***…"),
    ],
)
def test_eight_letters_of_a_secret_are_masked_where_a_cut_has_left_them(secret, text, expected):
    assert masked(text, {secret}) == expected


def test_addresses_lose_a_byte_order_mark_and_their_separators_but_no_letter():
    assert addresses_in("\ufeffXMPP://a/X, mailto://b; # not://this") == ["XMPP://a/X", "mailto://b"]
