# Turns the --help of a program, or of its `command`, into rows:
#
#     command|kind|name|short name|value|choices|text
#
# The kinds are usage, summary, command, option, note and example. A "|" within a field becomes "¦".

function add_row(kind, name, short, value, choices, text) {
    gsub(/\|/, "¦", value)
    gsub(/\|/, "¦", text)
    rows[++row_count] = command "|" kind "|" name "|" short "|" value "|" choices "|" text
}

# Returns the words of a list such as "table, json or csv" in a description.
function parse_choices(text) {
    gsub(/ \([^)]*\)/, "", text)
    if (!match(text, /[a-z]+(, [a-z]+)* or [a-z]+/))
        return ""
    text = substr(text, RSTART, RLENGTH)
    gsub(/,| or/, "", text)
    return text
}

function parse_option(names, text,    short, value, choices) {
    if (match(names, /^-., /)) {
        short = substr(names, 1, 2)
        names = substr(names, RLENGTH + 1)
    }
    if (match(names, /=/)) {
        value = substr(names, RSTART + 1)
        names = substr(names, 1, RSTART - 1)
    }
    if (value == "CONFIG")
        choices = presets
    else if (value == "FORMAT" || value == "STEP")
        choices = parse_choices(text)
    add_row("option", names, short, value, choices, text)
    if (names == "--format")
        format_row = row_count
}

/^$/ { section = section == "usage" ? "summary" : section == "summary" ? section : "note"; next }
/^Usage:$/ { section = "usage"; next }
/^Commands:$/ { section = "command"; next }
/Options:$/ { section = "option"; next }
/^Examples?:$/ { section = "example"; next }

/^Formats: / && format_row {
    formats = substr($0, length("Formats: ") + 1)
    gsub(/,/, "", formats)
    split(rows[format_row], fields, "|")
    rows[format_row] = command "|option|--format|" fields[4] "|" fields[5] "|" formats "|" fields[7]
}

section == "command" || section == "option" {
    sub(/^ +/, "")
    # A long name leaves only one space before the description, which starts with a capital.
    match($0, /  +| [A-Z][a-z]/)
    head = substr($0, 1, RSTART - 1)
    description = substr($0, RSTART)
    sub(/^ +/, "", description)
    if (section == "option")
        parse_option(head, description)
    else
        add_row("command", $1, "", substr(head, length($1) + 2), "", description)
    next
}

{
    sub(/^  /, "")
    add_row(section, "", "", "", "", $0)
}

END {
    for (i = 1; i <= row_count; i++)
        print rows[i]
}
