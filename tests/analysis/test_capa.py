import pytest
from dragoman.errors import InputError

RULE = """rule:
  meta:
    name: refuse a password
    namespace: testing/login
    authors: [Dragoman]
    scopes: {static: function, dynamic: unsupported}
  features:
    - and:
      - substring: "wrong password"
      - api: strcmp
"""


def test_the_analysts_rules_are_matched(vault, home):
    with pytest.raises(InputError, match="Unpack a release"):
        vault.tool("match_capa_rules")
    (folder := home / "rules" / "capa").mkdir(parents=True)
    (folder / "login.yml").write_text("\ufeff" + RULE, "utf-8", newline="\r\n")
    (row,) = vault.tool("match_capa_rules")["capabilities"]
    assert (row["capability"], row["addresses"]) == ("refuse a password", [vault.using("wrong password")])
    (folder / "login.yml").write_text(RULE.replace("api:", "apy:"))
    with pytest.raises(InputError, match="did not load"):
        vault.tool("match_capa_rules")
