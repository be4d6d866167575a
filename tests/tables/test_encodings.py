"""A file gives the same text in every encoding that people save it in."""

import random
import re
from collections import Counter

import pytest
from helpers import command

from llm_lattice_tui.base.disk import decode, read_text
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.sheets import read_sheet

WESTERN = ["a", "é", "Größe", "ÀÉÎÕÜ", "“x” – 5 €", "charset=windows-1252 é", "~{a~} +AGE-"]
OTHERS = ["J̃ β −0.5", "Ελληνικά", "語", "模型名称中文", "😀"]
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
SAVED = [(encoding, mark) for encoding in UNICODE for mark in ("", "\ufeff")]


def models_in(path, data):
    path.write_bytes(data)
    return read_sheet(path, {"model"}).texts({"model": "model"})["model"].to_list()


@pytest.mark.slow(after=5)
@pytest.mark.parametrize(("encoding", "mark"), SAVED)
def test_a_table_gives_the_same_text_in_any_encoding(tmp_path, encoding, mark):
    for word in WESTERN + OTHERS:
        for models in ([word], [word] * 300):
            text = mark + "model,x\n" + "".join(f"{model},1\n" for model in models)
            assert models_in(tmp_path / "table.csv", text.encode(encoding)) == models


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_an_accent_far_into_a_large_table(tmp_path, encoding):
    text = "model,x\n" + ("a," + "1" * 997 + "\n") * 5000 + "Größe,1\n"
    assert models_in(tmp_path / "table.csv", text.encode(encoding))[-1] == "Größe"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_that_is_dense_with_colour_codes(tmp_path, encoding):
    for model in "aé":
        text = "model,x\n" + f"\x1b[32m{model}\x1b[0m,1\n" * 9
        found = models_in(tmp_path / "table.csv", text.encode(encoding))
        assert [*map(cells.text, found)] == [model] * 9


@pytest.mark.parametrize(("encoding", "mark"), SAVED)
def test_a_preset_gives_the_same_text_in_any_unicode_encoding(tmp_path, encoding, mark):
    for word in WESTERN + OTHERS:
        text = f'name = "{word}"\n'
        (tmp_path / "mine.toml").write_bytes((mark + text).encode(encoding))
        assert read_text(tmp_path / "mine.toml", 1000) == text


@pytest.mark.parametrize("data", ["café".encode("cp1252"), "да".encode("cp1251")])
def test_a_preset_in_a_code_page_is_refused_since_a_guess_could_change_its_prompt(tmp_path, data):
    (tmp_path / "mine.toml").write_bytes(b'seed = 1\nname = "' + data + b'"\n')
    with pytest.raises(InputError, match="line 2: not UTF-8 text"):
        read_text(tmp_path / "mine.toml", 1000)


LEGACY = {
    "cp1252": ["Ma commande n’est pas arrivée", "J’ai été débité deux fois, ça coûte 20 €"],
    "cp1250": ["Przesyłka wciąż nie dotarła", "Proszę zwrócić podwójną opłatę"],
    "cp1251": ["Мой заказ ещё не пришёл", "С меня дважды списали деньги"],
    "shift_jis": ["荷物がまだ届いていません", "料金を二回払いました"],
    "gbk": ["我的包裹还没有送到", "这个月的账单不对"],
    "euc_kr": ["주문한 물건이 아직 오지 않았습니다", "요금이 두 번 청구되었습니다"],
}


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("encoding", LEGACY)
def test_a_legacy_encoding_reaches_the_server_and_is_named(encoding, server, tmp_path, capsys):
    prompts = []
    server.reply = lambda prompt, _: prompts.append(prompt) or "A"
    server.tokens = lambda prompt: prompts.append(prompt) or [("A", 0.0)]
    text = 'text,label\r\n"{}",shipping\r\n"{}",billing\r\n'.format(*LEGACY[encoding])
    (path := tmp_path / "tickets.csv").write_bytes(text.encode(encoding))
    options = ["--model", "toy", "--size", 2, "--rounds", 1, "--set", "run.replicas=1", "--json"]
    ran = command(capsys, "committee", path, *options)
    assert {prompt.partition("\n")[0] for prompt in prompts} >= set(LEGACY[encoding])
    named = re.search(r"tickets.csv is taken as (\S+);", " ".join(ran.err.split()))[1]
    assert path.read_bytes().decode(named) == text


@pytest.mark.parametrize("encoding", LEGACY)
def test_a_legacy_encoding_is_found_below_many_plain_lines(encoding, tmp_path):
    models = ["My parcel has not arrived and I was charged twice"] * 400 + LEGACY[encoding] * 9
    text = "model;x\n" + "".join(f"{model};1\n" for model in models)
    assert models_in(tmp_path / "table.csv", text.encode(encoding)) == models


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8", "utf-16"])
def test_a_fit_names_any_encoding_but_unicode(encoding, tmp_path, capsys):
    rows = "".join(f"Большая модель,{k},100,{50 + 10 * k}\n" for k in (-4, -2, 0, 2, 4))
    (path := tmp_path / "log.csv").write_bytes(f"model,k,n,n_up\n{rows}".encode(encoding))
    said = " ".join(command(capsys, "fit", path).out.split())
    assert "Большая модель" in said
    assert ("log.csv is taken as Windows-1251" in said) == (encoding == "cp1251")


PLAIN = ["What is the capital of Australia?", "My parcel has not arrived", "Who wrote Emma?"]
FEW_LETTERS = {
    "cp1252": [
        *("What is 7 × 8?", "Water boils at 100 °C", "It costs £20", "Add ½ cup of milk"),
        *("I don’t know", "The café was closed", "Who was Gödel?", "Charlotte Brontë wrote it"),
        *("Où est ma commande ?", "Perché è in ritardo?", "El Niño warms which ocean?"),
    ],
    "cp1250": ["Zapomniałem hasła", "Gdzie leży Łódź?", "Faktura jest błędna"],
    "cp1251": ["Москва", "Не могу войти"],
    "shift_jis": ["東京", "ログインできません", "返品したいです"],
    "gbk": ["北京", "我想退货"],
    "euc_kr": ["서울", "반품하고 싶어요"],
}


@pytest.mark.parametrize("encoding", FEW_LETTERS)
def test_a_few_letters_among_plain_rows_are_read_or_refused_but_never_garbled(encoding, tmp_path):
    rng, outcomes = random.Random(1), Counter()
    for phrase in FEW_LETTERS[encoding] * 4:
        rows = rng.choices(PLAIN, k=rng.choice([4, 40]))
        rows.insert(rng.randrange(len(rows)), phrase)
        text = "text,label\r\n" + "".join(f"{row},billing\r\n" for row in rows)
        try:
            outcomes[decode(tmp_path, text.encode(encoding))[0] == text] += 1
        except InputError as error:
            outcomes[str(error).rpartition("; ")[2]] += 1
    assert outcomes.keys() <= {True, "save it as UTF-8"}
    assert outcomes[True] >= (0.9 if encoding == "cp1252" else 1 / 3) * outcomes.total()


@pytest.mark.parametrize("name", ["Hélène", "Peña", "Núñez", "Agnès"])
def test_a_western_name_among_plain_ones_never_becomes_another(name, tmp_path):
    plain = ["Ann", "Bob", "Lee", "Tom", "Sue", "Max", "Eve", "Joe"]
    for seed in range(10):
        rng = random.Random(seed)
        edges = [rng.sample(plain, 2) for _ in range(40)] + [["Lee", name], [name, "Ángel"]]
        text = "source,target\n" + "".join(f"{one},{other}\n" for one, other in edges)
        try:
            outcome = decode(tmp_path, text.encode("cp1252"))[0]
        except InputError as error:
            outcome = str(error).rpartition("; ")[2]
        assert outcome in (text, "save it as UTF-8")
