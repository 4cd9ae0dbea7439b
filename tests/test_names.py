import pytest

from skcl.names import doubled, match_names, pair_names


@pytest.mark.parametrize(
    ("wanted", "offered", "matches"),
    [
        (["Maple Tree", "maple-tree", "oak"], ["maple_tree"], {"Maple Tree": "maple_tree", "maple-tree": "maple_tree"}),
        (["014.Indigo_Bunting"], ["Indigo Bunting"], {"014.Indigo_Bunting": "Indigo Bunting"}),
        (["Indigo Bunting"], ["014.Indigo_Bunting"], {"Indigo Bunting": "014.Indigo_Bunting"}),
        (["chihuahua"], ["n02085620-Chihuahua"], {"chihuahua": "n02085620-Chihuahua"}),
        (["A", "A-", "a"], ["a", "A-", "A"], {"A": "A", "A-": "A-", "a": "a"}),
        (["-1", "1"], ["1"], {"1": "1"}),
        (["ant_", "B"], ["ant", "b"], {"ant_": "ant", "B": "b"}),
        (["crane"], ["134.crane", "517.crane"], {}),
        (["134.crane", "517.crane"], ["crane"], {}),
        (["3 stars"], ["5 stars"], {}),
        (["CAT"], ["Cat", "cat"], {}),
    ],
)
def test_a_name_finds_only_an_unambiguous_match(wanted, offered, matches):
    assert match_names(wanted, offered) == matches


def test_two_classes_never_share_a_match():
    assert pair_names(["Cat", "cat", "Dog"], ["cat", "dog"]) == {"cat": "cat", "Dog": "dog"}


def test_only_spellings_of_one_name_are_doubles():
    assert doubled(["A", "A-", "a", "1", "-1", "Maple Tree", "maple_tree"]) == ["Maple Tree = maple_tree"]
