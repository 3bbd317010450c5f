"""Texts for timing encoders and for measuring their accuracy."""

import random
import re
from pathlib import Path
from pydoc_data.topics import topics

LICENSE = Path(__file__).resolve().parent.parent.parent / "LICENSE"

QUERY = "How do I keep basil alive on a windowsill?"

OTHER_SCRIPTS = (
    "Поезд до Казани отправляется завтра утром с третьего пути.",
    "Η βιβλιοθήκη κλείνει νωρίς τις Κυριακές του καλοκαιριού.",
    "今天下午的会议改到了三楼的小房间。",
    "駅の近くに新しいパン屋ができました。",
    "주말에 비가 오면 집에서 영화를 볼 거예요.",
    "وصلت السفينة إلى الميناء قبل غروب الشمس.",
    "הילדים שתלו עץ לימון בחצר בית הספר.",
    "कल सुबह बाज़ार से ताज़ी सब्ज़ियाँ ले आना।",
    "วันนี้อากาศร้อนมากจนไม่อยากออกจากบ้าน",
    "Über die Brücke fährt seit März kein Bus mehr.",
    "Chúng tôi sẽ đến thăm bà vào cuối tuần này.",
    "🙂 🚲 🌧️ ∑ ≠ € § 𝒜",
)
ODD = (
    "",
    " ",
    ".",
    "?",
    "0",
    "a " * 600,
    "." * 600,
    "1 2 3 4 5 " * 120,
    "\n\t",
    "zqxj" * 40,
)


def words() -> list[str]:
    """English prose and some code: Python's language reference, and our licence."""
    text = " ".join([*(topics[name] for name in sorted(topics)), LICENSE.read_text()])
    return [word for word in text.split() if not re.fullmatch(r"[-=*+|~]{2,}", word)]


def runs(lengths: list[int], draw: random.Random) -> list[str]:
    source = words()
    starts = [draw.randrange(len(source) - length) for length in lengths]
    return [" ".join(source[s : s + n]) for s, n in zip(starts, lengths, strict=True)]


def mixed(count: int = 1000) -> list[str]:
    """From 3 to 150 words, with lengths that are uniform in their logarithm."""
    draw = random.Random(1)
    return runs([round(3 * 50 ** draw.random()) for _ in range(count)], draw)


def awkward() -> list[str]:
    """Those that are likely to be less accurate: the shortest, the longest, and others."""
    draw = random.Random(2)
    single = draw.sample(sorted({word for word in words() if word.isalpha()}), 100)
    foreign = [
        text
        for sentence in OTHER_SCRIPTS
        for text in (sentence, sentence[:1], sentence[:6], f"{sentence} " * 8)
    ]
    return [*ODD, QUERY, *single, *foreign, *runs([700] * 10, draw)]
