<% header %>
name: <% title %>

on:
  schedule:
    - cron: '17 3 * * *'
  workflow_dispatch:

concurrency:
  group: <% group %>
  cancel-in-progress: false

#% include "build"

#% include "publish"
#% if nightly is not none

#% include "script"
#% endif
#% if has_benchmarks

#% include "bench"
#% endif
