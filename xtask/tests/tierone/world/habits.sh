#!/bin/sh
# What test suites do with the programs that they built. Takes the machine's name and the user's id.
same() { [ "$1" = "$2" ] || { echo "got '$1' in place of '$2'"; exit 1; }; }
cd bin || exit

same "$(uname -m) $(arch) $(uname -sm) $(id -u)" "$1 $1 Linux $1 $2"
same "$(./probe 'a b' '' | cat)" '<./probe><a b><>'
same "$(PATH=$PWD probe)" '<probe>'
same "$(env -i ./probe word)" plain
same "$(./probe self)" "$(pwd -P)/probe"
same "$(./probe exec ./probe alias x)" '<alias><x>'
same "$(./probe exec /proc/self/exe again)" '<again>'
same "$(./probe exec-at ./probe by-descriptor)" '<by-descriptor>'
same "$(./probe exec /bin/sh sh -c './probe deep')" '<./probe><deep>'
same "$(./probe exec ./missing missing)" ENOENT
cp probe locked && chmod a-x locked
same "$(./probe exec ./locked locked)" EACCES
same "$(./probe $(seq 5000) | wc -c)" 28903
same "$(seq 20 | xargs -P 5 -n 1 ./probe | sort -u | wc -l)" 20

if [ "$1" = riscv64 ] && command -v valgrind >/dev/null; then
    same "$(valgrind -q --error-exitcode=1 ./probe -x 2>&1)" '<./probe><-x>'
    same "$(valgrind ./probe 2>&1 | grep -c unchecked)" 1
    same "$(valgrind --log-file=log.%p ./probe 2>&1)" '<./probe>'
    same "$(tail -n 1 log.[0-9]* | grep -c 'SUMMARY: 0 errors.*nothing was checked')" 1
fi

printf '#!./probe  two words \n' >inner && printf '#!./inner\n' >outer && chmod +x inner outer
same "$(./outer x)" '<./probe><two words><./inner><./outer><x>'

same "$(LD_PRELOAD=../other/libword.so ./probe word 2>&1)" other
same "$(LD_LIBRARY_PATH=../other ./probe word 2>&1)" other
echo all habits work
