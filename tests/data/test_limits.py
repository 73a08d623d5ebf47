import gzip
import resource
import subprocess
import sys

import pandas as pd
import pytest

from tfseq import InputError, read_log
from tfseq.data.demo import shop_log

ALIASES = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
PAST_A_LIMIT = {
    # 4 GB once it is unpacked.
    "line 2 is longer than": ("log.csv.gz", gzip.compress(b"session,item,time\n") + gzip.compress(b"a" * 2**22) * 1000),
    "longer than 4,096": ("log.csv", b"session,item,time\n1," + b"a" * 10**6 + b",1"),
    "nested over 16": ("log.jsonl", b'{"a":' * 10**5 + b"1" + b"}" * 10**5),
    "over 10,000 clicks": ("log.csv", b"session,item,time\n" + b"".join(b"1,a,%d\n" % n for n in range(10**5))),
    "over 10,000 values": ("c.yaml", f"{ALIASES}model: {{recipe: *a30}}".encode()),
    "nested too deeply": ("c.yaml", b"[" * 3000),
    "longer than 100,000 bytes": ("c.yaml", b"a: b\n" * 10**6),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**26, 2**26))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_disk_and_time(tmp_path, cause):
    name, content = PAST_A_LIMIT[cause]
    (tmp_path / name).write_bytes(content)
    words = [sys.executable, "-m", "tfseq", "train" if name == "c.yaml" else "inspect", tmp_path / name]
    result = subprocess.run(words, capture_output=True, text=True, preexec_fn=cap, check=False)
    assert result.returncode == 2, result.stderr
    assert cause in result.stderr, result.stderr


def test_one_robot_changes_nothing_that_is_trained_on_or_judged():
    log = shop_log(sessions=300).to_pandas()
    times = log.timestamp.median() + pd.to_timedelta(range(100_000), "s") * 10
    robot = pd.DataFrame({"session_id": 0, "item_id": "crawled", "timestamp": times})
    with_robot = read_log(pd.concat([log, robot]))
    assert with_robot.split().digest() == read_log(log).split().digest()
    assert with_robot.summary.dropped == {"robot_session": 100_000}
    assert len(read_log(robot, max_session_clicks=100_000).times) == 100_000
    with pytest.raises(InputError, match=r"data\.max_session_clicks"):
        read_log(robot)
