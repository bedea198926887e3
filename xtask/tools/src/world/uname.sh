# Only whole words change, as a kernel's release may end with the name of its CPU.
rest=" $("$real" "$@") " || exit
while case $rest in *" $host "*) ;; *) false ;; esac; do
    rest="${rest%%" $host "*} $target ${rest#*" $host "}"
done
rest=${rest# }
printf '%s\n' "${rest% }"
