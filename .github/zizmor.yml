rules:
  unpinned-uses:
    config:
      policies:
        # The examples name versions, for people to read. action.yml and our own workflows name commits.
        actions/checkout: ref-pin
        actions/setup-python: ref-pin
        kcojit/kcojit: ref-pin
        "*": hash-pin
  self-repository:
    disable: true # actionlint checks our use of action.yml only where a step says `./`.
  adhoc-packages:
    ignore:
      - ci.yml # The hook's tests need the hook managers' newest releases, as users have. Their scripts do not run.
