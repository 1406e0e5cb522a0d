#compdef flopcast
# Completion of flopcast in zsh. The program itself knows the words.
_flopcast() {
  local -a before lines described
  local line
  before=("${(@Q)words[2,CURRENT-1]}")
  compset -P '--[^=]##=' && before+=("${IPREFIX%=}")
  lines=("${(@f)$(${~words[1]} completion --line "${before[@]}" "$PREFIX" 2>/dev/null)}")
  for line in "${(@)lines[2,-1]}"; do
    described+=("${${line%$'\t'}/$'\t'/:}")
  done
  _describe flopcast described
  case $lines[1] in
    files) _files ;;
    folders) _files -/ ;;
  esac
  ((compstate[nmatches] > 0))
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _flopcast "$@"
else
  compdef _flopcast flopcast
fi
