require "csv"
require "json"
require "openssl"

stock = CSV.parse("item,count\ntea,3\nrice,4\n", headers: true, converters: :integer)
File.write("out/stock.json", JSON.generate(stock.map(&:to_h)))
puts stock.sum { |row| row["count"] }, OpenSSL::Digest.hexdigest("SHA256", "")
