"""Recognizes text that identifies a person: contact details, account numbers and names."""

import re
from collections.abc import Collection

from core.base import column_keywords as keywords
from core.base.column_keywords import KeywordSet

_IDENTIFIER = re.compile(
    r"""
    \S@\S                                                         # email address
    | \d{3}\)?[ .-]\d{2,4}[ .-]\d{4}(?!\d) | \d\*{3,}\d           # grouped or masked number
    | [0-9a-f]{16} | [0-9a-f]{8}-[0-9a-f]{4}-                     # hash or UUID
    | \d{1,3}(\.\d{1,3}){3}                                       # IP address
    | ^(account|borrower|client|cust|customer|member|patient|person|user|客户|用户|患者)[ _#-]?\d+$
    | ^(mrs?\.?|ms\.|dr\.)[ ]\w | \w(先生|女士)$
    | \d+\w?,?[ ].*\b(apt|ave|avenue|blvd|lane|rd|road|st|street)\b | (straße|strasse|gasse|weg)[ ]\d
    | [路街巷弄道]\d+号 | \d+(室|单元|号楼)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# At least seven digits, other than a date or a round amount such as the 1000000 of a band label.
_LONG_NUMBER = re.compile(r"(?<![\d.])(?![1-9]\d{0,2}0+(?!\d))(?!(19|20)\d\d[01]\d[0-3]\d(?!\d))\d{7,}")
_ORGANIZATION_CODE = re.compile(r"\w{,12}")
_ORGANIZATION = KeywordSet("branch dealer merchant org product shop store", "产品 分行 商户 支行 机构 网点 门店")

_PERSON_HEADING = keywords.PERSON | KeywordSet(
    "address applicant email employee holder iban mail mobile name owner phone student surname username",
    "姓名 名字 地址 住址 手机 电话 邮箱 借款人 申请人 持卡人",
)
_HEADING_FILLER = KeywordSet("e family first full given home id last no number", "编号 号码 名称 号")
# With fewer values, a column named "customer" or "phone" holds types, such as "new" or "Android".
_MIN_VALUES_UNDER_PERSON_HEADING = 8

_LATIN_NAMES = KeywordSet(
    """
    adam ahmed alex ali alice amy ana andrew ann anna anne anthony barbara ben betty bob brian carlos carol charles
    chris christopher daniel dave david deborah donald edward elena elizabeth emily emma eric eve fatima frank george
    grace hannah hans harry helen henry ivan jack jacob james jane jason jean jennifer jessica joe john jose joseph
    joshua juan julia karen kate kevin laura linda lisa lucy luis margaret maria marie mark mary matthew michael
    michelle mike mohammed muhammad nancy noah oliver olivia omar patricia paul peter pierre priya rachel raj rebecca
    richard robert ryan sam sandra sara sarah sofia sophie steven susan thomas tom william
    anderson brown chen clark davis evans garcia gonzalez harris hernandez huang johnson jones khan kim kumar lee lewis
    li liu lopez martin martinez miller moore müller nguyen patel robinson rodriguez rossi sato schmidt silva singh
    smith taylor thompson walker wang williams wilson wu xu yang zhang zhao zhou
    """
).words
_CHINESE_NAME = re.compile(
    "[王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔钟谭陆"
    "汪范金石廖贾夏韦付方白邹孟熊秦邱尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤高][\u4e00-\u9fff]{1,2}"
)
# The lists hold only common names, and some places share them. So a column is judged by the share that matches.
_MIN_LATIN_NAME_SHARE, _MIN_CHINESE_NAME_SHARE, _MIN_NAME_COUNT = 0.3, 0.7, 3


def is_identifier(column: str, value: str, is_common: bool) -> bool:
    """Return True if `value` has the format of contact details or of an account number.

    The code of a branch or a product has that format too. It is exempt if `column` says so and the value `is_common`.
    """
    if _IDENTIFIER.search(value):
        return True
    if is_common and _ORGANIZATION.occurs_in(column) and _ORGANIZATION_CODE.fullmatch(value):
        return False
    return bool(_LONG_NUMBER.search(value))


def is_account_number(value: str) -> bool:
    """Return True if `value` has at least 11 digits and is not round, unlike a limit on an amount or a date."""
    return bool(re.fullmatch(r"\d{11,}", value) and _LONG_NUMBER.fullmatch(value))


def _is_latin_name(value: str) -> bool:
    words = keywords.tokenize(value)
    return len(words) <= 4 and not _LATIN_NAMES.isdisjoint(words)


def lists_people(column: str, values: Collection[str]) -> bool:
    """Return True if the distinct `values` of `column` are names, or are many under a heading such as "customer"."""
    other_words = keywords.remove_keywords(column, _PERSON_HEADING, _HEADING_FILLER)
    if _PERSON_HEADING.occurs_in(column) and not other_words and len(values) >= _MIN_VALUES_UNDER_PERSON_HEADING:
        return True
    latin_count = sum(map(_is_latin_name, values))
    chinese_count = sum(1 for value in values if _CHINESE_NAME.fullmatch(value))
    if latin_count >= max(_MIN_NAME_COUNT, _MIN_LATIN_NAME_SHARE * len(values)):
        return True
    return chinese_count >= max(_MIN_NAME_COUNT, _MIN_CHINESE_NAME_SHARE * len(values))
