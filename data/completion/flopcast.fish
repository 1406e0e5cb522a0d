# Completion of flopcast in fish. The program itself knows the words.
function __flopcast_complete
    set -l before (commandline -opc)
    set -l typed (commandline -ct)
    set -l lead ''
    if set -l parts (string match -r -- '^(--[^=]+)=(.*)' "$typed")
        set -a before $parts[2]
        set typed $parts[3]
        set lead $parts[2]=
    end
    set -l lines ($before[1] completion --line $before[2..] "$typed" 2>/dev/null)
    string join \n -- $lead$lines[2..]
    switch "$lines[1]"
        case files
            __fish_complete_path "$typed"
        case folders
            __fish_complete_directories "$typed"
    end
end
complete -c flopcast -f -a '(__flopcast_complete)'
