from orbifield.report.terms import define_terms


def test_the_splits_of_a_tree_are_not_defined_as_those_of_the_data():
    assert "split, fold" in define_terms(["Accuracy over splits"])
    assert not define_terms(["Unconfirmed splits for Fe sites", "No split lowered the error."])
