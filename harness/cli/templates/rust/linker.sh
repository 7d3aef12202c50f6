#!/bin/sh
# A machine of the target's own architecture has no need of a cross compiler, and may have none of that name.
case $(uname -m) in %machines%) exec cc "$@" ;; esac
exec %compiler% "$@"
