"""Preparing Chinese, Japanese and Korean messages for rules that look for English words."""

import re
import unicodedata

# Words that also mean "change", such as 修正 and 수정, count only beside a word for an error.
_ENGLISH = {
    "debug": "デバグ|디버그",
    "typo": "错别字|錯別字|错字|錯字|拼写(?:错误)?|拼寫(?:錯誤)?|誤字|脱字|タイポ|오타",
    "docs": "文档|文檔|ドキュメント|문서",
    "comments": "注释|註釋|註解|주석",
    "tests": "(?:单元|單元)?(?:测试|測試)(?:用例)?|テスト|테스트",
    "merge conflicts": "合并冲突|合併衝突|コンフリクト",
    "bug": "バグ|不具合|버그|缺陷",
    "crash": "崩溃|崩潰|闪退|閃退|クラッシュ|크래시",
    "leak": "内存泄[漏露]|記憶體洩漏|メモリリーク|메모리 ?누수",
    "deadlock": "死锁|死鎖|デッドロック|데드락",
    "fix": (
        "修[复復]了?|(?:修正|解决|解決)(?=.{0,30}(?:问题|問題|错误|錯誤|异常|異常|报错))"
        "|(?:エラー|問題|障害|誤り)[をの]?(?:修正|解消)|(?:오류|에러|문제)[를을]? ?(?:수정|해결)"
    ),
}
_CJK = "[\u1100-\u11ff\u3040-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af]+"


def with_english_words(text: str) -> str:
    """Translate the words that tell of a fix, and put spaces between CJK text and other words."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    # These patterns are compiled on first use, which most runs of the hook never reach.
    if not re.search(_CJK, text):
        return text
    for english, words in _ENGLISH.items():
        text = re.sub(words, f" {english} ", text)
    text = re.sub(_CJK, r" \g<0> ", text)
    return re.sub(" +", " ", text).strip()
