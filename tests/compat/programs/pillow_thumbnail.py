from PIL import Image, ImageDraw, ImageFont

picture = Image.linear_gradient("L").convert("RGB")
ImageDraw.Draw(picture).text((20, 20), "héllo", "red", ImageFont.truetype("DejaVuSans.ttf", 40))
picture.save("picture.jpg")
picture.resize((64, 64)).save("thumbnail.gif")
print(picture.getpixel((128, 128)))
