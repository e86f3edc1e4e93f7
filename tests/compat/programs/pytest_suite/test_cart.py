import pytest
from cart import total


@pytest.mark.parametrize("discount, expected", [(0, 30), (50, 15)])
def test_total(discount, expected):
    assert total([10, 20], discount) == expected


def test_bad_discount():
    with pytest.raises(ValueError):
        total([], 101)


def test_receipt(tmp_path, capfd):
    (tmp_path / "receipt").write_text(str(total([1])))
    print((tmp_path / "receipt").read_text())
    assert capfd.readouterr().out == "1.0\n"
