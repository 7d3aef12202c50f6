from causes import Claim, blames_rounding, explained

EXPLANATION = {
    "causes": [["truncate"], {"lanes": 4, "body": ["floor"], "tail": []}],
    "doubtful": False,
    "rule": None,
    "partial": [],
    "partial_cases": [],
}


def test_a_cause_is_stated_unless_it_is_unknown():
    both = ('["truncate"]', '{ lanes = 4, body = ["floor"], tail = [] }')
    assert list(explained(EXPLANATION)) == [Claim(both)]
    assert list(explained({**EXPLANATION, "certainty": "confirmed"})) == [Claim(both[:1])]
    assert list(explained({**EXPLANATION, "certainty": "unknown"})) == []
    assert list(explained({**EXPLANATION, "doubtful": True})) == []


def test_a_partial_fit_is_stated_for_its_cases():
    partial = {"causes": [], "partial": [["floor"]], "partial_cases": [["sum::a"]]}
    assert list(explained({**EXPLANATION, **partial})) == [Claim(('["floor"]',), ("sum::a",))]


def test_only_a_limit_that_names_rounding_blames_it():
    def limit(reason):
        return {"kind": "limit", "rule": f'[[tolerance]]\nulps = 9\nreason = "{reason}"'}

    assert blames_rounding(limit("It approximates tanh."))
    assert not blames_rounding(limit("Its results are within 9 ULPs."))
