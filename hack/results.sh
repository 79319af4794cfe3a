# shellcheck shell=bash
# Runs test programs, counts their results, and repeats each failure at the end, where a reader looks first.

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
touch "$results"/{counts,programs}
# The program of the scenarios prints such a line after each one.
scenario_line='^(passed|FAILED) +[0-9.]+ s  '

# add_counts PASSED FAILED SKIPPED
add_counts() { echo "$*" >>"$results/counts"; }

# Shortens a failed test's output to its first failed assertions and its last lines.
excerpt() {
  awk '{ line[NR] = substr($0, 1, 300) }
    END {
      for (n = 1; n <= NR; n++) {
        if (line[n] ~ /^TEST CASE:|ERROR: / && ++found <= 4) left = line[n] ~ /^TEST/ ? 1 : 5
        if (left-- > 0 || n > NR - 20) print "  " line[n]
        else if (n == NR - 20) print "  ..."
      }
    }'
}

# add_failure NAME, with the test's output on stdin.
add_failure() {
  { echo "FAILED: $1" && excerpt; } >"$(mktemp "$results/failure-XXXXXX")"
  add_counts 0 1 0
}

# run_check NAME COMMAND...: counts a whole command as one test.
run_check() {
  local log=$results/$1.log
  if "${@:2}" 2>&1 | tee "$log"; then add_counts 1 0 0; else add_failure "$1" <"$log"; fi
}

# run_unit_program PROGRAM [DOCTEST-OPTION...]
run_unit_program() {
  local log=$results/${1##*/}.log began=$SECONDS status=0 passed=0 failed=0
  "$@" --no-intro --no-colors >"$log" 2>&1 || status=$?
  if [[ $(grep '^\[doctest\] test cases:' "$log" | tail -n 1) =~ ([0-9]+)\ passed\ \|\ +([0-9]+)\ failed ]]; then
    passed=${BASH_REMATCH[1]} failed=${BASH_REMATCH[2]}
  fi
  if ((status != 0)); then
    cat "$log"
    add_failure "$1" <"$log"
  fi
  # One failure has been counted already, even if the program crashed before it could count any.
  add_counts "$passed" $((failed > 0 ? failed - 1 : 0)) 0
  printf '%4d s  %s: %d passed, %d failed\n' $((SECONDS - began)) "$1" "$passed" $((status != 0 && failed == 0 ? 1 : failed))
  echo "$1" >>"$results/programs"
}

# Lists the unit tests from the build's own targets, so that a leftover program of another branch is not run.
# The simulation's come first, because they take longest.
unit_programs() {
  ninja -C "$1" -t targets all | sed -n 's/^\([a-z0-9_]*_test\): cpp_LINKER$/\1/p' | tac
}

# run_unit_tests BUILD-FOLDER [DOCTEST-OPTION...]: runs one program on each core, but none that matches $left_out.
run_unit_tests() {
  local program running=0
  for program in $(unit_programs "$1"); do
    [[ ! $program =~ ^(${left_out:-})$ ]] || continue
    if ((++running > $(getconf _NPROCESSORS_ONLN))); then wait -n || true; fi
    in_background run_unit_program "$1/$program" "${@:2}"
  done
  wait
  ((running > 0 && running == $(wc -l <"$results/programs"))) ||
    add_failure "the unit tests" <<<"Not every program has reported its results."
}

# run_scenarios NAME COMMAND...: shows the command's output with NAME before each line.
run_scenarios() {
  local name=$1 log=$results/$1.log status=0 failures=0 line output=
  "${@:2}" 2>&1 | tee "$log" | sed -u "s/^/$name| /" || status=$?
  while IFS= read -r line; do
    if [[ ! $line =~ $scenario_line ]]; then
      output+=$line$'\n'
    elif [[ $line == passed* ]]; then
      add_counts 1 0 0
      output=
    else
      add_failure "${line#* s  } ($name)" <<<"$output"
      failures=$((failures + 1)) output=
    fi
  done <"$log"
  if ((status != 0 && failures == 0)); then add_failure "$name, which ended with status $status" <<<"$output"; fi
}

# Returns success if some test has passed and none has failed.
report_results() {
  if compgen -G "$results/failure-*" >/dev/null; then
    step "Failures"
    cat "$results"/failure-*
    echo
    head -q -n 1 "$results"/failure-*
  fi
  awk '{ passed += $1; failed += $2; skipped += $3 }
    END {
      printf "\n%d passed, %d failed, %d skipped\n", passed, failed, skipped
      exit !(passed > 0 && failed == 0)
    }' "$results/counts"
}
