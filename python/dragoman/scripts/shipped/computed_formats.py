"""Find printf, scanf and syslog calls whose format string is not a constant: possible format string bugs."""

FORMAT_POSITION = {
    1: "printf|wprintf|scanf|warn|warnx",
    2: "fprintf|dprintf|sprintf|asprintf|fwprintf|wsprintf[AW]|fscanf|sscanf|syslog|err|errx|printf_chk",
    3: "snprintf|swprintf|fprintf_chk|dprintf_chk|asprintf_chk|syslog_chk|sprintf_s",
    4: "sprintf_chk",
    5: "snprintf_chk",
}


def main():
    rows = []
    for position, names in FORMAT_POSITION.items():
        computed = f"argument[@position == {position} and not @constant]"
        for call in query(f"/call[@name ~= '^_*(isoc[0-9]+_)?v?({names})$' and {computed}]"):
            rows.append({"address": call["address"], "function": call["function"], "calls": call["name"]})
    return rows
