"""Stories in the format of hpack-test-case, through Python's hpack.

    stories.py write FOLDER           makes up stories and encodes them
    stories.py check FOLDER ENCODED   decodes ENCODED, and expects the headers of FOLDER
"""

import json
import random
import sys
from pathlib import Path

import hpack
from hpack.table import HeaderTable

NAMES = [name.decode() for name, _ in HeaderTable.STATIC_TABLE] + [f"x-{n}" for n in range(40)]
STOCK = [value.decode() for _, value in HeaderTable.STATIC_TABLE]
# Between them, these have every byte that UTF-8 can hold.
CHARACTERS = [chr(n) for n in [*range(0x801), *range(0x1000, 0x110000, 0x1000)]]


def make_value(rng):
    kind = rng.random()
    if kind < 0.01:
        return "long " * rng.randrange(1000)
    if kind < 0.4:
        # The short codes make Huffman coding worth while, whatever stands among them.
        return "e" * rng.randrange(30) + rng.choice(CHARACTERS) + "t" * rng.randrange(30)
    return rng.choice(STOCK)


def make_cases(rng):
    encoder = hpack.Encoder()
    for number in range(300):
        case = {"seqno": number}
        if rng.random() < 0.03:
            size = rng.choice([0, 64, 500, 4096, 16384])
            case["header_table_size"] = encoder.header_table_size = size
        fields = [(rng.choice(NAMES), make_value(rng)) for _ in range(rng.randrange(20))]
        case["headers"] = [{name: value} for name, value in fields]
        case["wire"] = encoder.encode(fields, huffman=rng.random() < 0.7).hex()
        yield case


def write(folder):
    folder.mkdir()
    for seed in range(10):
        story = {"cases": list(make_cases(random.Random(seed)))}
        (folder / f"story_{seed:02}.json").write_text(json.dumps(story))


def check(folder, encoded):
    blocks = 0
    for path in sorted(folder.rglob("story*.json")):
        originals = json.loads(path.read_bytes())["cases"]
        ours = json.loads((encoded / path.relative_to(folder)).read_bytes())["cases"]
        decoder = hpack.Decoder(max_header_list_size=sys.maxsize)
        for number, (original, case) in enumerate(zip(originals, ours, strict=True)):
            if original.get("header_table_size") is not None:
                decoder.max_allowed_table_size = original["header_table_size"]
            expected = [field for header in original["headers"] for field in header.items()]
            decoded = decoder.decode(bytes.fromhex(case["wire"]))
            if decoded != expected:
                sys.exit(f"{path}, case {number}: {decoded} is not {expected}")
            blocks += 1
    if not blocks:
        sys.exit(f"no story in {folder}")
    print(f"{blocks} blocks")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*map(Path, sys.argv[2:]))
