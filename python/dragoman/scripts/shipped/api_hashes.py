"""Resolve API hashing, as in shellcode and malware loaders: find constants that are the ROR13, djb2, sdbm, FNV or CRC32
hash of a well-known API name, or of your own `names`."""

MASK = 0xFFFFFFFF
WELL_KNOWN = """LoadLibraryA LoadLibraryW LoadLibraryExA LoadLibraryExW GetProcAddress GetModuleHandleA GetModuleHandleW
VirtualAlloc VirtualAllocEx VirtualProtect VirtualProtectEx VirtualFree HeapAlloc WriteProcessMemory ReadProcessMemory
OpenProcess CreateProcessA CreateProcessW CreateThread CreateRemoteThread ResumeThread GetThreadContext SetThreadContext
QueueUserAPC WaitForSingleObject ExitProcess ExitThread TerminateProcess WinExec ShellExecuteA ShellExecuteW Sleep
CreateFileA CreateFileW ReadFile WriteFile DeleteFileW CloseHandle CreateToolhelp32Snapshot IsDebuggerPresent
RegOpenKeyExA RegOpenKeyExW RegSetValueExA RegSetValueExW WSAStartup WSASocketA socket connect bind listen accept recv
send InternetOpenA InternetConnectA InternetOpenUrlA InternetReadFile HttpOpenRequestA HttpSendRequestA WinHttpOpen
URLDownloadToFileA CryptAcquireContextA CryptDecrypt CryptEncrypt LdrLoadDll LdrGetProcedureAddress
NtAllocateVirtualMemory NtProtectVirtualMemory NtWriteVirtualMemory NtCreateThreadEx NtUnmapViewOfSection
NtFlushInstructionCache NtQueryInformationProcess dlopen dlsym mmap mprotect execve ptrace""".split()


def crc32_step(value, byte):
    value = value ^ byte
    for _ in range(8):
        value = value >> 1 ^ (0xEDB88320 if value & 1 else 0)
    return value


# The first value, the step for each byte, and what the last value is XORed with.
ALGORITHMS = {
    "ROR13": (0, lambda value, byte: (value >> 13 | value << 19) + byte, 0),
    "djb2": (5381, lambda value, byte: value * 33 + byte, 0),
    "djb2 with XOR": (5381, lambda value, byte: value * 33 ^ byte, 0),
    "sdbm": (0, lambda value, byte: value * 65599 + byte, 0),
    "FNV-1": (0x811C9DC5, lambda value, byte: value * 0x01000193 ^ byte, 0),
    "FNV-1a": (0x811C9DC5, lambda value, byte: (value ^ byte) * 0x01000193, 0),
    "CRC32": (MASK, crc32_step, MASK),
}


def main(names: list[str] | None = None):
    known = {}
    for name in WELL_KNOWN + (names or []):
        for algorithm, (first, step, last) in ALGORITHMS.items():
            for spelling in [name, name.lower(), name.upper()]:
                value = first
                for byte in spelling.encode():
                    value = step(value, byte) & MASK
                known[value ^ last] = {"api": name, "hash": algorithm}
    rows = {}
    for constant in query("/constant[@value > 0xffff or @value < -0xffff]"):
        match = known.get(int(constant["name"], 16) & MASK)
        if match:
            rows[constant["function"], match["api"]] = {
                "address": constant["address"],
                "in": constant["function"],
            } | match
    return list(rows.values())
