import json
import subprocess
import sys

from tests.support.commands import environment


def logged(setup):
    code = f"import sys\nfrom pipeline import log\n{setup}\nlog.event('seen', path='a\\x1bb')\n"
    code += "print('structlog' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment(), capture_output=True, text=True, check=True
    )
    return done.stdout, done.stderr


def test_events_are_off_until_someone_configures_them():
    assert logged("log.configure(False, 'console')") == ("False\n", "")
    assert logged("import structlog") == ("True\n", "")


def test_console_and_json_go_to_stderr():
    out, console = logged("log.configure(True, 'console')")
    assert (out, "seen" in console, "\x1b" in console) == ("True\n", True, False)
    event = json.loads(logged("log.configure(True, 'json')")[1])
    assert (event["event"], event["path"]) == ("seen", "a\x1bb")


def test_a_host_programs_configuration_is_used():
    setup = "import structlog; structlog.configure([structlog.processors.KeyValueRenderer()])"
    assert "event='seen'" in logged(setup)[0]
