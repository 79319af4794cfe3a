# shellcheck shell=bash
# Makes the nodes' images with buildah, which needs no Docker engine. All but rayferry's are made once, and kept.

images=${tools:?}/images
base_image=docker.io/library/debian:12-slim

# buildah's mounts stay in a namespace of its own, and its images in a store of ours.
builder() {
  BUILDAH_ISOLATION=chroot unshare --mount \
    buildah --root "$images/store" --runroot "$images/run" --storage-driver overlay "$@"
}

# bake ARCHIVE NAME BUILD-ARGUMENT...
bake() {
  rm -f "$1.part"
  builder build --pull-never --tag "$2" "${@:3}"
  builder push --quiet "$2" "docker-archive:$1.part:$2"
  mv "$1.part" "$1"
}

# Makes Debian's minimal system, under the name that the Dockerfile starts from.
make_base_image() {
  [[ ! -f $images/base.tar ]] || return 0
  step "Making the base image with debootstrap"
  local root=$images/debootstrap
  rm -rf --one-file-system "$root"
  mkdir -p "$root"
  unshare --mount debootstrap --variant=minbase bookworm "$root" >"$images/debootstrap.log" ||
    die "debootstrap failed; see $images/debootstrap.log"
  rm -rf "$root"/usr/share/{doc,info,locale,man}/* "$root"/var/cache/apt/* "$root"/var/lib/apt/lists/*
  bake "$images/base.tar" $base_image --file e2e/nodes/images/base.Dockerfile "$root"
  rm -rf --one-file-system "$root"
}

make_pause_image() {
  [[ ! -f $images/pause.tar ]] || return 0
  step "Making the pause image"
  local context=$images/pause
  install -D "$(command -v catatonit)" "$context/catatonit"
  bake "$images/pause.tar" localhost/pause:latest --file e2e/nodes/images/pause.Dockerfile "$context"
  rm -r "$context"
}

# The image has the name that the examples use. It is made again when its files change.
make_ray_image() {
  local name sum
  name=docker.io/$(sed -n 's/^ *image: //p' examples/rayjob.yaml | head -n 1)
  sum=$(cat - e2e/nodes/images/{ray.Dockerfile,sitecustomize.py} <<<"$name $RAY_ENVIRONMENT" | sha256sum)
  [[ ! -f $images/ray.tar || $(cat "$images/ray.sum") != "$sum" ]] || return 0
  step "Making the Ray image"
  bake "$images/ray.tar" "$name" --build-arg "RAY=$RAY_ENVIRONMENT" \
    --file e2e/nodes/images/ray.Dockerfile e2e/nodes/images
  echo "$sum" >"$images/ray.sum"
}

# make_rayferry_image FOLDER: leaves rayferry.tar there.
make_rayferry_image() {
  local name=localhost/rayferry:built context=$1/image
  if [[ -z ${RAYFERRY_BIN:-} ]]; then
    step "Building the Dockerfile"
    bake "$1/rayferry.tar" $name .
  else
    step "Making an image of $RAYFERRY_BIN"
    install -D "$(command -v "$RAYFERRY_BIN")" "$context/bin/rayferry"
    ldd "$context/bin/rayferry" | awk '$2 == "=>" { print $3 }' | xargs install -D -t "$context/lib"
    bake "$1/rayferry.tar" $name --file e2e/nodes/images/binary.Dockerfile "$context"
  fi
  builder rmi $name >/dev/null
}
