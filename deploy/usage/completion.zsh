# Completes from the program's rows in $table.
local row word subcommand scope action name
local -a fields specs commands

for word in ${words[2,CURRENT-1]}; do
  [[ -z $subcommand && $'\n'$table == *$'\n'"|command|$word|"* ]] && subcommand=$word
done
[[ $table == *$'\n'"$subcommand|option|"* ]] && scope=$subcommand

for row in ${(f)table}; do
  fields=("${(@s:|:)row}")
  [[ $fields[1] == $scope ]] || continue
  if [[ $fields[2] == command ]]; then
    commands+=("$fields[3]:$fields[7]")
    continue
  fi
  case $fields[5] in
    CONFIG) action="{compadd $fields[6]; _files}" ;;
    FILE | PATH | PROGRAM) action=_files ;;
    *) action="($fields[6])" ;;
  esac
  for name in $fields[3,4]; do
    [[ -n $fields[5] && $name == --* ]] && name+='='
    specs+=("*${name}[${fields[7]//(#m)[][\\]/\\$MATCH}]${fields[5]:+:${fields[5]//:/\\:}:$action}")
  done
done

if [[ -z $subcommand && $#commands -gt 0 ]]; then
  _arguments -S $specs '1:command:{_describe command commands}'
else
  _arguments -S $specs '*:argument:_files'
fi
