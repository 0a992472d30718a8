import gc
import sys

import pytest
from dragoman.engine import installs, runtime
from dragoman.errors import DragomanError, InputError
from dragoman.settings import Settings
from dragoman.task import Task
from support.machine import bare_machine, ghidra_folder, jdk_folder  # noqa: F401

pytestmark = pytest.mark.usefixtures("bare_machine")


@pytest.mark.parametrize(
    "place",
    [
        "opt/ghidra",
        "user [1]/Downloads/ghidra_12.1.3_PUBLIC",
        "snap/ghidra/current/ghidra_12.1",
        "Applications/ghidra_12.1.3_PUBLIC",
        "opt/homebrew/opt/ghidra/libexec",
        "Program Files/ghidra_12.1.3_PUBLIC",
        "user [1]/scoop/apps/ghidra/current",
    ],
)
def test_ghidra_is_found_where_each_system_keeps_it(tmp_path, monkeypatch, place):
    monkeypatch.setenv("ProgramFiles", str(tmp_path / "Program Files"))
    folder = ghidra_folder(tmp_path / place)
    assert installs.discover_installs() == [installs.Install(folder, "12.1.3", 21)]


@pytest.mark.parametrize(
    "place",
    [
        "usr/lib/jvm/java-21-openjdk-amd64",
        "user [1]/.sdkman/candidates/java/21-tem",
        "Library/Java/JavaVirtualMachines/temurin-21.jdk/Contents/Home",
        "Program Files/Eclipse Adoptium/jdk-21.0.4.7-hotspot",
    ],
)
def test_a_jdk_is_found_where_each_system_keeps_it(tmp_path, monkeypatch, place):
    monkeypatch.setenv("ProgramFiles", str(tmp_path / "Program Files"))
    assert installs.find_jdk(21, None) is None
    home = jdk_folder(tmp_path / place, "21.0.4")
    assert installs.find_jdk(21, None) == (home, 21)


def test_the_newest_usable_install_wins_and_the_last_run_counts(tmp_path, monkeypatch):
    for version in ("11.4.2", "12.2", "12.10"):
        ghidra_folder(tmp_path / "opt" / f"ghidra_{version}", version)
    last = tmp_path / "user [1]/.config/ghidra/lastrun"
    last.parent.mkdir(parents=True)
    last.write_text(f"{ghidra_folder(tmp_path / 'elsewhere', '12.0')}\r\n")
    monkeypatch.chdir(tmp_path)
    ghidra_folder(tmp_path / "C:/ghidra_13", "13.0")  # another system's place is not a relative path
    assert [found.version for found in installs.discover_installs()] == ["12.10", "12.2", "12.0"]


@pytest.mark.parametrize("typed", ["{}", '"{}/" ', "{}/ghidraRun", "{}/support", "{}/..", "~/tools/ghidra_12"])
@pytest.mark.parametrize("variable", ["GHIDRA_INSTALL_DIR", "GHIDRA_HOME"])
def test_an_install_may_be_named_as_people_name_it(tmp_path, monkeypatch, typed, variable):
    folder = ghidra_folder(tmp_path / "user [1]/tools/ghidra_12")
    monkeypatch.setenv(variable, typed.format(folder))
    assert installs.named_install(tmp_path / "saved").path == folder


def test_a_wrong_name_is_an_error_rather_than_another_engine(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"ghidra_dir is .*not a Ghidra install"):
        installs.named_install(tmp_path / "nowhere")
    with pytest.raises(InputError, match=r"names Ghidra 11\.4\. Dragoman needs 12"):
        installs.named_install(ghidra_folder(tmp_path / "old", "11.4"))
    monkeypatch.setenv("DRAGOMAN_ENGINE", "embeded")
    with pytest.raises(InputError, match="Set it to embedded"):
        installs.embedded_is_forced()


def test_the_jdk_fits_ghidra_this_processor_and_the_window(tmp_path, monkeypatch):
    jvm = tmp_path / "usr/lib/jvm"
    monkeypatch.setenv("JAVA_HOME", str(jdk_folder(jvm / "8", "1.8.0_402")))
    (jdk_folder(jvm / "jre", "21") / "bin/javac").unlink()
    other = "aarch64" if installs._processor() == "x86_64" else "x86_64"
    jdk_folder(jvm / "foreign", "21", extra=f'OS_ARCH="{other}"')
    headless, full = jdk_folder(jvm / "headless", "26-ea", windows=False), jdk_folder(jvm / "a", "25")
    assert installs.find_jdk(21, None).home == headless
    assert installs.find_jdk(21, None, window=True).home == (full if sys.platform == "linux" else headless)
    assert installs.find_jdk(21, full / "bin" / "java").home == full


def test_the_jdk_and_options_that_ghidra_was_given_are_used(tmp_path):
    folder, jdk = ghidra_folder(tmp_path / "g"), jdk_folder(tmp_path / "private jdk", "21")
    (folder / "support/launch.properties").write_text(
        f'#VMARGS=-Dno\nJAVA_HOME_OVERRIDE={jdk}\nVMARGS=-Xmx9g\nVMARGS_OTHER=-Dno\nVMARGS=-Dx="a b"\n'
    )
    install = installs.read_install(folder)
    assert installs.find_jdk(21, None, install).home == jdk
    assert install.vm_arguments() == ["-Xmx9g", "-Dx=a b"]


@pytest.mark.parametrize(("system", "expected"), [("linux", ".config"), ("darwin", "Library"), ("win32", "Roaming")])
def test_ghidras_settings_folder(bare_machine, monkeypatch, system, expected):  # noqa: F811
    install = installs.read_install(ghidra_folder(bare_machine / "g"))
    monkeypatch.setenv("APPDATA", str(bare_machine / "Roaming"))
    monkeypatch.setattr(sys, "platform", system)
    assert install.settings_folder() == bare_machine / expected / "ghidra/ghidra_12.1.3_PUBLIC"


def test_a_named_install_without_a_jdk_says_what_to_install(tmp_path):
    settings = Settings(ghidra_dir=ghidra_folder(tmp_path / "g"), java_home=jdk_folder(tmp_path / "j", "17.0.2"))
    with pytest.raises(DragomanError, match=r"Ghidra 12\.1\.3 needs a JDK 21"):
        runtime.choose(settings, Task())


def test_a_collection_in_python_starts_none_in_java(jvm):
    from java.lang.management import ManagementFactory

    def collections():
        return [collector.getCollectionCount() for collector in ManagementFactory.getGarbageCollectorMXBeans()][-1]

    before, kept = collections(), [bytes(1000) for _ in range(100_000)]  # enough growth for JPype to ask for one
    gc.collect()
    assert (collections(), len(kept)) == (before, 100_000)
