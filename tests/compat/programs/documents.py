import yaml
from lxml import etree

settings = {"name": "café", "sizes": [1, 2]}
with open("settings.yaml", "w") as file:
    yaml.safe_dump(settings, file, allow_unicode=True)
root = etree.Element("settings", name=settings["name"])
etree.ElementTree(root).write("settings.xml", encoding="utf-8", xml_declaration=True)
print(etree.parse("settings.xml").xpath("//@name"))
