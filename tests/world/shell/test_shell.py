"""The pretend shell against real bash, on scripts that touch nothing outside the test's folder."""

import shutil
import subprocess

import pytest

from deferlab import DAG, BashOperator, BashSensor, FileSensor, World, simulate

ENV = {"WORD": "two  words", "EMPTY": "", "STAR": "*"}
SCRIPTS = r"""
echo a   b; echo "a   b" 'c  d'
echo $WORD-"$WORD"-'$WORD'-\$WORD-${WORD}s
echo "$WORD-$UNSET" ${UNSET:-default} "${EMPTY:-x y}"
echo "it's" 'say "hi"' "a\"b" a\ b "\n" $ "cost $"
echo a#b # comment
echo -n a; echo -n b
echo one; echo
echo error >&2
false; echo $?; echo $?
false || exit 300
false; exit
true && false || echo recovered
! true
set -e; false; echo never
set -e; false && true; ! true; false || true; echo reached
set -euo pipefail; set +e; false; echo reached
set -e; if false; then :; fi; f=1; [ $f = 2 ]; echo never
set -e; { false && true; }; echo reached
set -e; (false; echo never); echo never
set -e; if { false; true; }; then echo tested; fi
set -u; echo $UNSET
(exit 3); echo $?
(X=1); echo "[$X]"
false || { echo failed; exit 4; }; echo never
X=1 Y="a b"; export Z=$Y; echo $X$Z
X=$(echo a; echo b); echo $X
X=$(exit 5); echo $?
echo "$(echo "nested  quotes")" `echo old`
i=0; while [ $i -lt 3 ]; do i=$((i + 1)); done; echo $i
echo $((7 / 2)) $((-7 / 2)) $((-7 % 3)) $(( (1 + 2) * 3 ))
for i in 1 "2 3" $WORD; do echo -n "<$i>"; done
for i in {1..5}; do if [ $i = 2 ]; then continue; elif [ $i -eq 4 ]; then break; else echo -n $i; fi; done
for i in $(seq 2 4); do echo $i; done; exit 1
until [ -f flag ]; do touch flag; done; echo *
touch b.csv a.csv c.txt; echo *.csv "*.csv" *.none $STAR "$STAR"
touch a.csv; rm *.csv; test -e a.csv
touch a.csv; rm "*.csv"
rm missing
rm -f missing
rm -f folder 2>/dev/null
rm -r folder && test ! -e folder/real.txt
rm folder/real.txt; touch folder/real.txt; [ -s folder/real.txt ]
touch folder/real.txt folder; [ -s folder/real.txt ]
cd folder && echo more >> real.txt && echo *
echo text > out; [ -s out ] && : > out && [ ! -s out ] && echo emptied
echo hidden > /dev/null 2>&1
[ -z "$EMPTY" ] && [ -n "$WORD" ] && [ -f $UNSET ] && [ ! "" ]
[ -d folder ] && [ -f folder ]
[[ $WORD == two* && ! -e nothing ]]
[[ $WORD == "two*" || 1 -gt 2 ]]
sleep 0.01 0.01s; sleep soon 2>/dev/null
""".strip().splitlines()


def bash_task(script, world=None, **options):
    with DAG("d") as dag:
        BashOperator(task_id="bash", bash_command=script, **options)
    return simulate(dag, world=world)["bash"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "real.txt").write_text("real\n")
    return tmp_path


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("script", SCRIPTS)
def test_agrees_with_bash_and_leaves_the_real_disk_alone(script, folder):
    task = bash_task(script, env=ENV, cwd=str(folder))
    assert {path.name for path in folder.rglob("*")} == {"folder", "real.txt"}
    assert (folder / "folder" / "real.txt").read_text() == "real\n"

    real = subprocess.run(
        [shutil.which("bash"), "--norc", "-c", script],
        env=ENV,
        cwd=folder,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert task.notes == ()
    assert f"Command exited with return code {real.returncode}" in [line.text for line in task.log]
    if not real.returncode:
        assert task.return_value == ["", *real.stdout.splitlines()][-1]


@pytest.mark.parametrize(
    "script",
    [
        "python job.py",
        "echo a | grep b",
        "echo $(date)",
        "echo $HOME",
        "rm -rf $DATA/*",
        "touch ~/flag {a,b}",
        "touch /no/such/folder/flag",
        "sleep 5 &",
        "cat <<EOF\nit's\nEOF",
        "case a in a) exit 1;; esac",
        "f() { exit 1; }; f",
        "echo 'unclosed",
        "while pgrep job; do sleep 1; done",
        "[ a -a b ]",
        "break",
    ],
)
def test_what_it_cannot_know_is_marked(script):
    task = bash_task(script)
    assert (task.state, task.assumed) == ("success", True)


def test_known_commands_still_count_beside_unknown_ones():
    task = bash_task("spark-submit job.py | tee log; sleep 1m; exit 2")
    assert (task.state, task.assumed, task.slot_seconds // 60) == ("failed", True, 1)


def test_a_given_duration_replaces_the_whole_script():
    task = bash_task("spark-submit job.py; sleep 1m; exit 2", World().takes("bash", "1h"))
    assert (task.state, task.assumed, task.slot_seconds // 60) == ("success", True, 60)


def test_a_relative_file_is_lost_with_the_commands_folder():
    with DAG("d") as dag:
        make = BashOperator(task_id="make", bash_command="touch flag && test -f flag")
        make >> BashSensor(task_id="wait", bash_command="test -f flag", timeout=60)
    assert [task.state for task in simulate(dag)] == ["success", "failed"]


def test_a_sensor_sees_what_a_command_made(tmp_path):
    with DAG("d") as dag:
        BashOperator(task_id="make", bash_command=f"sleep 90; touch {tmp_path}/flag")
        FileSensor(task_id="wait", filepath=f"{tmp_path}/fl*")
    assert len(simulate(dag)["wait"].pokes) == 3
