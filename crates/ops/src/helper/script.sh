# shellcheck shell=dash disable=SC3045 # BusyBox has `read -t`.
# All that a helper container can do. `terminal.rs` describes the lines that it reads and prints.
#
# Arcane's tools image has a very small BusyBox: no `echo`, `[`, arithmetic, `cat`, `du`, `chown` or `gzip -d`.

# The container's main process. It lives as long as a caller is served, which makes the container a lease.
hold() {
  for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    test -s /tmp/serving || sleep 1
  done
  read -r server </tmp/serving || return
  # A terminal can be stuck for good, so two minutes with no news and no work end the lease too.
  seen='' idle=''
  while test -d "/proc/$server" && test "${#idle}" -lt 120; do
    sleep 1
    read -r news </tmp/news
    case $news in working | '') idle='' ;; "$seen") idle=$idle. ;; *) idle='' seen=$news ;; esac
  done
}

tell() { printf '%s\n' "$1" >"${TMPDIR:-/tmp}/news"; }

serve() {
  printf '%s\n' "$$" >"${TMPDIR:-/tmp}/serving"
  tell ready
  umask 077
  export TZ=UTC0 LC_ALL=C
  exec 3<&0
  printf '\n>%s 0\n' ready
  words='' beat=''
  while read -r -t 30 line; do
    case $line in
      '') case $beat in tick) beat=tock ;; *) beat=tick ;; esac && tell "$beat" ;;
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
  tell "$tag"
  printf '\n<%s\n' "$tag"
  case $verb in write) ;; *) tell working ;; esac
  { errors=$(decoded "do_$verb" "$@" </dev/null 2>&1 >&4); } 4>&1
  status=$?
  tell "$tag"
  (
    set -f
    # shellcheck disable=SC2086 # This makes one line of them.
    set -- $errors
    printf '\n>%s %s %.400s\n' "$tag" "$status" "$*"
  )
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

# Takes $2 bytes from the terminal, all of them even if the file cannot be written, and only then replaces the file.
do_write() {
  head -c "$2" <&3 | {
    head -c "$2" >"$1.new"
    head -c "$2" >/dev/null
  }
  test "$(stat -c %s -- "$1.new")" = "$2" && mv -f -- "$1.new" "$1"
}

fail() {
  printf '%s\n' "$1" >&2
  exit 1
}

untar() {
  mode=$1 archive=$2
  shift 2
  case $archive in *.gz) mode=z$mode ;; esac
  tar "-${mode}f" "$archive" "$@"
}

# What cannot be looked at must not pass for missing.
do_look() {
  for path; do
    if found=$(stat -c '%f %s %Y %u %g %i' -- "$path" 2>&1); then
      printf '%s\n' "$found"
    else
      case $found in
        *'No such file or directory' | *'Not a directory') printf '%s\n' - ;;
        *) fail "$found" ;;
      esac
    fi
  done
}

do_names() {
  for path in "$1"/* "$1"/.*; do printf '%s/' "${path##*/}"; done
}

do_find() { find "$1" -maxdepth "$2"; }
do_show() { head -c 16777216 -- "$1"; }
# `head` cannot count past 4 GiB on every machine.
do_stream() { tar -cf - -- "$1" | tar -xOf -; }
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
      fail "$cause"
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
        read -r -t 30 reply <&3
        case $reply in more) ;; *) exit ;; esac
      esac
    done
    # shellcheck disable=SC2086
    stat -c %s $batch 2>/dev/null
    exit 0
  }
}
