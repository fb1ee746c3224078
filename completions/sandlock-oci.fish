# fish completion for sandlock-oci. src/cli/complete.c describes the answers of `__complete`.

function __sandlock_oci_complete
    set -l words (commandline -opc)
    set -l typed "$(commandline -ct)"
    set -l program (string replace -r -- '^~/' $HOME/ $words[1])
    command -q $program; or return
    set -l answer ($program __complete $words[2..] "$(string unescape -- $typed)" 2>/dev/null)
    set -l flag "$(string match -r -- '^--[^=]*=' $typed)"
    set -l value "$(string replace -r -- '^--[^=]*=' '' $typed)"

    set -l candidates $answer[2..]
    switch "$answer[1]"
        case files
            set -a candidates (__fish_complete_path $value)
        case folders
            set -a candidates (__fish_complete_directories $value)
        case 'command *'
            set -l start (math (string replace 'command ' '' $answer[1]) + 1)
            complete -C "$(string join -- ' ' (string escape -- $words[$start..]) $typed)"
    end
    string join -- \n $flag$candidates
end

complete -c sandlock-oci -f -a '(__sandlock_oci_complete)'
