# Turns the rows of table.awk into the manual page of the program `name`.

function escape_roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    gsub(/¦/, "|", text)
    gsub(/…/, "...", text)
    return "\\&" text
}

function format_bold(text) { return "\\fB" escape_roff(text) "\\fR" }
function format_italic(text) { return "\\fI" escape_roff(text) "\\fR" }

function print_section(title, body) {
    if (body)
        printf ".SH %s\n%s", title, body
}

function format_display(lines) { return lines ? ".RS 4\n.nf\n" lines ".fi\n.RE\n" : "" }

$2 == "usage" && !$1 { synopsis = escape_roff($7) "\n" }
$2 == "summary" && !$1 {
    if (!purpose)
        purpose = tolower(substr($7, 1, 1)) substr($7, 2)
    description = description escape_roff($7) "\n"
}
$2 == "command" && !$1 {
    commands[++command_count] = $3
    headings[$3] = format_bold($3) ($5 ? " " format_italic($5) : "") "\n" escape_roff($7) "\n"
}
# A command lists only the options that the program as a whole does not.
$2 == "option" && !(($3, $7) in shared) {
    if (!$1)
        shared[$3, $7] = 1
    options[$1] = options[$1] ".TP\n" ($4 ? format_bold($4) ", " : "") format_bold($3) \
        ($5 ? "=" format_italic($5) : "") "\n" escape_roff($7) "\n"
}
$2 == "note" { notes[$1] = notes[$1] ".sp\n" escape_roff($7) "\n" }
$2 == "example" && !($7 in shown) {
    shown[$7] = 1
    examples[$1] = examples[$1] escape_roff($7) "\n"
}

END {
    for (i = 1; i <= command_count; i++) {
        command = commands[i]
        list = list ".TP\n" headings[command] notes[command]
        if (examples[command])
            list = list ".IP\n.nf\n" examples[command] ".fi\n"
        if (options[command])
            list = list ".RS\n" options[command] ".RE\n"
    }
    sub(/\.( .*)?$/, "", purpose)
    printf ".TH %s 1 %s \"instr %s\" \"User Commands\"\n", toupper(name), date, version
    print_section("NAME", name " \\- " purpose "\n")
    print_section("SYNOPSIS", synopsis)
    print_section("DESCRIPTION", description notes[""])
    print_section("OPTIONS", options[""])
    print_section("COMMANDS", list)
    print_section("EXAMPLES", format_display(examples[""]))
    print_section("SEE ALSO", "The manual in " format_italic("share/doc/instr") " under the install prefix.\n")
}
