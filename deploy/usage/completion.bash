# shellcheck shell=bash
# Completes from a program's rows in _instr_tables. With no match, bash offers files.
declare -gA _instr_tables

_instr_complete() {
    local table=${_instr_tables[${1##*/}]} current=$2 option=$3
    local subcommand='' word words='' command kind name short value choices
    # bash splits --option=value into three words.
    if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
        current=''
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
        [[ $subcommand || $'\n'$table != *$'\n'"|command|$word|"* ]] || subcommand=$word
    done
    local scope=$subcommand
    [[ $table == *$'\n'"$scope|option|"* ]] || scope=''

    while IFS='|' read -r command kind name short value choices _; do
        [[ $command == "$scope" ]] || continue
        if [[ $kind == option && $value && $option && ($option == "$name" || $option == "$short") ]]; then
            words=$choices
            break
        elif [[ $kind == option && $current == -* ]]; then
            words+=" $name${value:+=}"
        elif [[ $kind == command && ! $subcommand && $current != -* ]]; then
            words+=" $name"
        fi
    done <<<"$table"
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}
