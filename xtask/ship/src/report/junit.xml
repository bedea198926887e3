<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="tierone">
%% for row in rows
%% for square in row.squares if square
%% set suite = row.product ~ "." ~ square.target
%% set count = square.count
%% set errors = square.failed_steps + count.unknown
  <testsuite name="{{ suite }}" tests="{{ count.passed + count.failed + errors + count.skipped }}" failures="{{ count.failed }}" errors="{{ errors }}" skipped="{{ count.skipped }}">
%% for failure in square.failures
    <testcase classname="{{ suite }}" name="{{ failure.step }}"><error message="{{ failure.reason }}"/></testcase>
%% endfor
%% for check in square.checks
    <testcase classname="{{ suite }}" name="{{ check.name }}">
      {%- if check.outcome == "failed" %}<failure message="{{ check.reason }}"/>
      {%- elif check.outcome == "skipped" %}<skipped message="{{ check.reason }}"/>
      {%- elif check.outcome == "unknown" %}<error message="only a newer Tierone knows this outcome"/>
      {%- endif %}<system-out>{{ check.place }}</system-out></testcase>
%% endfor
  </testsuite>
%% if square.tests
%% set count = square.all_tests
  <testsuite name="{{ suite }}.suite" tests="{{ count.passed + count.failed + count.unknown + count.skipped }}" failures="{{ count.failed + count.unknown }}" errors="0" skipped="{{ count.skipped }}">
%% for check in square.checks
%% for test in check.tests
    <testcase classname="{{ suite }}.suite" name="{{ test.name }}">
      {%- if test.outcome == "skipped" %}<skipped message="{{ test.reason }}"/>
      {%- elif test.outcome != "passed" %}<failure message="{{ test.reason }}"/>
      {%- endif %}</testcase>
%% endfor
%% endfor
  </testsuite>
%% endif
%% endfor
%% endfor
</testsuites>
