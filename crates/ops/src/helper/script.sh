# shellcheck shell=dash
# All that a helper container can do. `terminal.rs` describes the lines that it reads and prints.
#
# Arcane's tools image has a very small BusyBox: no `echo`, `[`, arithmetic, `cat`, `du`, `chown` or `gzip -d`.

# The container's main process. It lives as long as a caller is served, which makes the container a lease.
hold() {
  for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    test -s /tmp/serving || sleep 1
  done
  read -r server </tmp/serving || return
  while test -d "/proc/$server"; do sleep 1; done
}

serve() {
  printf '%s\n' "$$" >"${TMPDIR:-/tmp}/serving"
  umask 077
  export TZ=UTC0 LC_ALL=C
  exec 3<&0
  printf '\n>%s 0\n' ready
  words=
  # shellcheck disable=SC3045 # BusyBox has `read -t`.
  while read -r -t 30 line; do
    case $line in
      '') ;;
      *' +') words="$words ${line%?}" ;;
      *' ;')
        # shellcheck disable=SC2086 # The words hold no spaces or wildcards.
        answer $words ${line%?}
        words= ;;
      *) return ;;
    esac
  done
}

answer() {
  tag=$1 verb=$2
  shift 2
  printf '\n<%s\n' "$tag"
  case $verb in
    write) write "$@" ;;
    *) decoded "do_$verb" "$@" ;;
  esac </dev/null 2>&1
  printf '\n>%s %s\n' "$tag" "$?"
}

# Sets `word` to the bytes that $1 stands for. The dot keeps a line end at the end.
decode() {
  case $1 in
    *\\*) word=$(printf '%b.' "$1") && word=${word%.} ;;
    *) word=$1 ;;
  esac
}

decoded() {
  for word; do
    shift
    decode "$word"
    set -- "$@" "$word"
  done
  "$@"
}

# The content is never held in a variable, which could not hold a zero byte.
write() {
  decode "$1"
  shift
  printf '%b' "$@" >"$word.new" && mv -f -- "$word.new" "$word"
}

untar() {
  mode=$1 archive=$2
  shift 2
  case $archive in *.gz) mode=z$mode ;; esac
  tar "-${mode}f" "$archive" "$@"
}

do_look() {
  for path; do
    stat -c '%f %s %Y %u %g %i' -- "$path" 2>/dev/null || printf '%s\n' -
  done
}

do_names() {
  for path in "$1"/* "$1"/.*; do printf '%s/' "${path##*/}"; done
}

do_find() { find "$1" -maxdepth "$2"; }
do_show() { head -c 16777216 -- "$1"; }
do_copy() { do_show "$1" >"$2"; }
do_make() { mkdir -p -- "$@"; }
do_move() { mv -f -- "$1" "$2"; }
do_space() { stat -f -c '%a %S' -- "$1"; }
do_inflate() { untar xO "$1" >>"$2" && rm -f -- "$1"; }
do_entries() { untar tv "$1"; }
do_extract() { untar xO "$1" >"$2"; }

do_pack() {
  archive=$1 base=$2
  shift 2
  tar -cf "$archive" -C "$base" -- "$@"
}

do_unpack() (
  umask 022
  archive=$1 base=$2
  shift 2
  untar x "$archive" -C "$base" -- "$@"
)

# A mount point cannot be removed, so it is enough that nothing is left in it.
do_remove() {
  for path; do
    cause=$(rm -rf -- "$path" 2>&1) && continue
    if ! test -d "$path" || test -n "$(find "$path" -mindepth 1 -maxdepth 1)"; then
      printf '%s\n' "$cause"
      return 1
    fi
  done
}

# Prints the size of all that lies under the paths, and asks after each batch whether to go on.
do_measure() {
  find "$@" | {
    set -f
    IFS='
'
    batch=
    # shellcheck disable=SC2086 # It is split into lines, and at nothing else.
    while read -r path; do
      batch=$batch$path$IFS
      case ${#batch} in ?????)
        stat -c %s $batch 2>/dev/null
        batch=
        printf '%s\n' '?'
        read -r reply <&3
        case $reply in more) ;; *) exit ;; esac
      esac
    done
    # shellcheck disable=SC2086
    stat -c %s $batch 2>/dev/null
    exit 0
  }
}
