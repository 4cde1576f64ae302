#!/usr/bin/env bash
# Builds hastu, trains it on the built-in synthetic log, and recommends. Works in build/demo.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

readonly folder=build/demo
readonly epochs=5

show_and_run() {
  printf '\n$'
  for word in "$@"; do
    if [[ $word == *' '* ]]; then printf " '%s'" "$word"; else printf ' %s' "$word"; fi
  done
  printf '\n'
  "$@"
}

device=$(scripts/choose_device.sh)
scripts/build.sh "$device"
hastu=build/$device/hastu

rm -rf "$folder"
mkdir -p "$folder"
show_and_run "$hastu" data synthetic --out "$folder/orders.csv" --item-table "$folder/products.csv"
show_and_run "$hastu" train --data "$folder/orders.csv" --items "$folder/products.csv" \
  --out "$folder/run" --epochs "$epochs" --device "$device"

printf '\nIn this synthetic record shop, customers mostly go on to the next volumes of a series.\n'
printf 'Customer 1 last bought: %s\n' \
  "$(awk -F, '$1 == 1 { print $2 }' "$folder/orders.csv" | tail -n 5 | paste -sd ' ')"
ask=("$hastu" recommend "$folder/run" --user 1 --top 5 --show "title,price" --device "$device")
show_and_run "${ask[@]}"
show_and_run "${ask[@]}" --where 'genre==jazz and price<15'
