import platform
import subprocess

import pytest
from dragoman.edits import log
from dragoman.edits.export import export_patched
from dragoman.edits.preview import preview
from dragoman.edits.propose import correct, propose
from support.depot import edit
from support.program_dump import dump


def _assembled(depot, address, expected):
    """Each text's bytes, or why it was refused. In a text, HERE is the address."""
    found = {}
    for text in expected:
        proposed = propose(
            depot.workspace, [edit("patch", address, assembly=text.replace("HERE", address))], "model", depot.task
        )
        edits = log.find(depot.workspace, [row["id"] for row in proposed.rows])
        found[text] = edits[0].plan.changes[0].after["bytes"] if edits else proposed.refused[0]
    return found


def _applies_and_reverts(depot, address, text, shown):
    original = dump(depot.java)
    ids = depot.apply(edit("patch", address, assembly=text))
    assert shown in depot.code(address)
    depot.revert(ids)
    assert dump(depot.java) ^ original == set()


def test_x86_as_people_type_it(depot):
    expected = {
        "mov eax, 42; ret": "b82a000000c3",
        "XOR EAX,EAX  // zero\r\n  retn": "31c0c3",
        "mov dword [rbp-4], 10h": "c745fc10000000",
        "mov al, 'A'": "b041",
        "mov rax, -1": "48c7c0ffffffff",
        "mov eax, [rdi+rsi]": "8b0437",
        "lea rdi, [rip+0x100]": "488d3d00010000",
        "mov eax, [HERE]": "8b05faffffff",
        "call HERE": "e8fbffffff",
        "jmp HERE+0x1000": "e9fb0f0000",
        "push 0x1000": "6800100000",
        "again: dec ecx; jne again; je out; nop; out: ret": "ffc975fc740190c3",
        "db 0x0f, 11": "0f0b",
    }
    assert _assembled(depot, depot.mix, expected) == expected
    printf = depot.facts.value("SELECT address FROM functions WHERE name = 'printf' AND size > 1 AND thunk IS NOT NULL")
    distance = (printf - int(depot.mix, 16) - 5).to_bytes(4, "little", signed=True)
    wrong = _assembled(depot, depot.mix, ["call printf", "movl $1, %eax", "mov [rax], 1"])
    assert wrong["call printf"] == f"e8{distance.hex()}"
    assert "Intel syntax" in wrong["movl $1, %eax"] and "does not assemble" in wrong["mov [rax], 1"]


def test_arm_and_thumb(open_depot, tmp_path):
    depot = open_depot("arm")
    arm = {
        "mov r0, #1; bx lr": "0100a0e31eff2fe1",
        "push {r4-r6, lr}": "70402de9",
        "ldr r0, [r1, #4]": "040091e5",
        "mov r0, r1 @ copy": "0100a0e1",
        "add r0, 4": "040080e2",
        "b HERE": "feffffea",
    }
    thumb = {
        "movs r0, #1; bx lr": "01207047",
        "push {r4, lr}": "10b5",
        "pop {r4, pc}": "10bd",
        "nop": "00bf",
        "b HERE": "fee7",
        "mov r0, #1": "4ff00100",
    }
    assert _assembled(depot, depot.mix, arm) == arm
    assert _assembled(depot, depot.stamp, thumb) == thumb
    _applies_and_reverts(depot, depot.mix, "mov r0, #7; bx lr", "return 7;")
    _applies_and_reverts(depot, depot.stamp, "movs r0, #7; bx lr", "return 7;")
    assert export_patched(depot.workspace, tmp_path / "same", depot.task)["changed_bytes"] == 0


def test_mips_with_its_delay_slots(open_program, tmp_path):
    from support.depot import Depot

    depot = Depot(open_program("vault.c", "mips"))
    function = depot.using("wrong password")
    expected = {
        "li $v0, 1; jr $ra; nop": "2402000103e0000800000000",
        "move $2, $zero # none": "00001025",
        "lw $a0, 16($sp)": "8fa40010",
        "li $t0, 0x12345678": "3c08123435085678",
        "beqz $v0, HERE; nop": "1040ffff00000000",
    }
    assert _assembled(depot, function, expected) == expected
    _applies_and_reverts(depot, function, "jr $ra; li $v0, 7", "return 7;")
    original = dump(depot.java)
    depot.revert(depot.apply(edit("patch", depot.instruction(function, "_"), assembly="li $t9, 5")))
    assert dump(depot.java) ^ original == set()
    assert export_patched(depot.workspace, tmp_path / "same", depot.task)["changed_bytes"] == 0


def test_an_overrun_is_explained_and_padding_is_offered(depot):
    call = depot.instruction(depot.weigh, "CALL")
    (patch,) = depot.propose(edit("patch", call, bytes="90"))
    assert "leaves 4 bytes of `CALL" in depot.row(patch)["warnings"][0]
    row = correct(depot.workspace, patch, {"pad": True}, depot.task)
    assert (row["warnings"], row["after"].count("NOP")) == ([], 5)
    shown = preview(depot.workspace, [patch], depot.task)
    assert f"-{call}  e8" in shown and f"+{call}  90  NOP" in shown and '-  printf("weighing' in shown


def test_the_exported_file_runs_with_the_patch_or_says_what_is_missing(vault, cli, tmp_path):
    original, output = vault.binary.read_bytes(), tmp_path / "patched"
    vault.apply(edit("patch", vault.using("wrong password"), bytes="b8 01 00 00 00 c3"))
    slot = vault.facts.value("SELECT address FROM sections WHERE name = '.got'")
    (lost,) = vault.apply(edit("patch", hex(slot), bytes="41"))
    assert "relocation" in log.rows(vault.workspace, log.find(vault.workspace, [lost]))[0]["warnings"][0]
    vault.workspace.close()
    partial = cli("export", vault.binary, "--format", "patched", "-o", output)
    assert (partial.status, f"{slot:#x} overlaps a relocation" in partial.stdout) == (1, True)
    cli("edits", "revert", vault.binary, lost)
    assert cli("export", vault.binary, "--format", "patched", "-o", output, "--json").json["changed_bytes"] == 6
    assert cli("export", vault.binary, "--format", "patched", "-o", vault.binary).status == 2
    assert vault.binary.read_bytes() == original
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the fixture runs on x86-64 Linux")
    assert subprocess.run([output, "guess"], capture_output=True, text=True).stdout == "access granted\n"
