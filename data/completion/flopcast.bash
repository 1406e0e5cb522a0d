# Completion of flopcast in bash. The program itself knows the words.
_flopcast() {
  local typed=${COMP_WORDS[COMP_CWORD]} paths line
  local before=("${COMP_WORDS[@]:1:COMP_CWORD-1}")
  [[ $typed == = ]] && typed=
  COMPREPLY=()
  {
    read -r paths
    while IFS= read -r line; do COMPREPLY+=("${line%%$'\t'*}"); done
  } < <("${1/#\~/$HOME}" completion --line "${before[@]}" "$typed" 2>/dev/null)
  [[ $paths == files || $paths == folders ]] || return 0
  compopt -o filenames 2>/dev/null
  # With no word to offer, bash's own completion of paths copes best with quotes and spaces.
  if [[ $paths == folders ]]; then
    compopt -o dirnames 2>/dev/null
  elif ((${#COMPREPLY[@]} == 0)); then
    compopt -o default 2>/dev/null
  else
    while IFS= read -r line; do COMPREPLY+=("$line"); done < <(compgen -f -- "$typed")
  fi
  return 0
}
complete -F _flopcast flopcast
