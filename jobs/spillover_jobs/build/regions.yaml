# India's parts follow its zonal councils, and those of the United States its census regions.
places:
  India: India, Bharat, Hindustan, भारत, हिंदुस्तान
  "India: north": >
    Delhi, New Delhi, NCR, Haryana, Punjab, Rajasthan, Himachal, Jammu, Kashmir, Ladakh, Chandigarh,
    Gurgaon, Gurugram, Faridabad, Amritsar, Ludhiana, Jalandhar, Jaipur, Jodhpur, Udaipur, Ajmer,
    Shimla, Srinagar, दिल्ली, हरियाणा, पंजाब, राजस्थान, जयपुर
  "India: central": >
    Uttar Pradesh, Uttarakhand, Madhya Pradesh, Chhattisgarh, Lucknow, Kanpur, Varanasi, Noida,
    Ghaziabad, Agra, Meerut, Allahabad, Prayagraj, Gorakhpur, Dehradun, Bhopal, Indore, Gwalior,
    Jabalpur, Raipur, उत्तर प्रदेश, मध्य प्रदेश, उत्तराखंड, छत्तीसगढ़, लखनऊ, वाराणसी, भोपाल
  "India: east": >
    West Bengal, Bihar, Jharkhand, Odisha, Orissa, Kolkata, Calcutta, Howrah, Siliguri, Patna,
    Ranchi, Jamshedpur, Dhanbad, Bhubaneswar, Cuttack, बिहार, झारखंड, पटना, কলকাতা
  "India: north-east": >
    Assam, Arunachal, Manipur, Meghalaya, Mizoram, Nagaland, Sikkim, Tripura, Guwahati, Dibrugarh,
    Silchar, Jorhat, Itanagar, Imphal, Shillong, Aizawl, Kohima, Dimapur, Gangtok, Agartala,
    Northeast India, North East India, असम, অসম
  "India: west": >
    Maharashtra, Gujarat, Goa, Mumbai, Bombay, Pune, Nagpur, Nashik, Thane, Ahmedabad, Surat,
    Vadodara, Baroda, Rajkot, Gandhinagar, Panaji, महाराष्ट्र, गुजरात, मुंबई, पुणे
  "India: south": >
    Karnataka, Kerala, Tamil Nadu, Tamilnadu, Andhra, Telangana, Puducherry, Pondicherry, Bengaluru,
    Bangalore, Mysuru, Mysore, Mangalore, Mangaluru, Chennai, Madras, Coimbatore, Madurai, Kochi,
    Cochin, Thiruvananthapuram, Trivandrum, Kozhikode, Hyderabad, Secunderabad, Visakhapatnam,
    Vizag, Vijayawada, சென்னை
  United States: United States, USA
  "United States: north-east": >
    Connecticut, Maine, Massachusetts, New Hampshire, Rhode Island, Vermont, New Jersey, New York,
    Pennsylvania, New England, NYC, NY, NJ, Manhattan, Brooklyn, Bronx, Long Island, Wall Street,
    Boston, Philadelphia, Pittsburgh
  "United States: midwest": >
    Illinois, Indiana, Michigan, Ohio, Wisconsin, Iowa, Kansas, Minnesota, Missouri, Nebraska,
    North Dakota, South Dakota, Chicago, Detroit, Cleveland, Cincinnati, Indianapolis, Milwaukee,
    Minneapolis, St Louis, Omaha
  "United States: south": >
    Delaware, Florida, Georgia, Maryland, North Carolina, South Carolina, Virginia, Alabama,
    Kentucky, Mississippi, Tennessee, Arkansas, Louisiana, Oklahoma, Texas, District of Columbia,
    Washington DC, Washington D C, Atlanta, Miami, Orlando, Tampa, Baltimore, Charlotte, Nashville,
    New Orleans, Houston, Dallas, Austin, San Antonio
  "United States: west": >
    Arizona, Colorado, Idaho, Montana, Nevada, New Mexico, Utah, Wyoming, Alaska, California, Hawaii,
    Oregon, Washington State, Los Angeles, San Francisco, San Diego, Silicon Valley, Seattle,
    Portland, Denver, Phoenix, Las Vegas
  United Kingdom: >
    United Kingdom, UK, Britain, England, Scotland, Wales, Northern Ireland, London, Manchester,
    Birmingham, Liverpool, Leeds, Glasgow, Edinburgh, Cardiff, Belfast
  Canada: >
    Canada, Ontario, Quebec, Alberta, British Columbia, Toronto, Montreal, Vancouver, Calgary, Ottawa
  Australia: Australia, New South Wales, Queensland, Sydney, Melbourne, Brisbane, Perth, Adelaide
  Argentina: Argentina, Buenos Aires
  Bangladesh: Bangladesh, Dhaka, বাংলাদেশ
  Belgium: Belgium, Belgique, België, Brussels
  Brazil: Brazil, Brasil, São Paulo, Rio de Janeiro
  Chile: Chile
  China: China, Beijing, Shanghai, Shenzhen, 中国
  Colombia: Colombia, Bogotá
  Egypt: Egypt, Cairo, مصر
  France: France, Paris, Lyon, Marseille
  Germany: Germany, Deutschland, Berlin, Munich, München, Frankfurt, Hamburg
  Ghana: Ghana, Accra
  Greece: Greece
  Hong Kong: Hong Kong
  Indonesia: Indonesia, Jakarta, Bandung
  Iran: Iran, Tehran
  Ireland: Ireland, Dublin
  Israel: Israel, Tel Aviv
  Italy: Italy, Italia, Rome, Roma, Milan, Milano
  Japan: Japan, Tokyo, Osaka, 日本, 東京
  Kenya: Kenya, Nairobi
  Malaysia: Malaysia, Kuala Lumpur
  Mexico: Mexico, CDMX, Monterrey
  Nepal: Nepal, Kathmandu, नेपाल
  Netherlands: Netherlands, Nederland, Amsterdam, Rotterdam
  New Zealand: New Zealand, Auckland
  Nigeria: Nigeria, Lagos, Abuja
  Norway: Norway, Norge, Oslo
  Pakistan: Pakistan, Karachi, Lahore, Islamabad, Rawalpindi, Sindh, پاکستان
  Philippines: Philippines, Manila
  Poland: Poland, Polska, Warsaw
  Portugal: Portugal, Lisbon, Lisboa
  Qatar: Qatar, Doha
  Russia: Russia, Moscow, Россия, Москва
  Saudi Arabia: Saudi Arabia, Riyadh, Jeddah
  Singapore: Singapore
  South Africa: South Africa, Johannesburg, Cape Town
  South Korea: South Korea, Seoul
  Spain: Spain, España, Madrid, Barcelona
  Sri Lanka: Sri Lanka, Colombo
  Sweden: Sweden, Sverige, Stockholm
  Switzerland: Switzerland, Schweiz, Suisse, Zürich, Geneva
  Thailand: Thailand, Bangkok
  Turkey: Turkey, Türkiye, Istanbul, Ankara
  Ukraine: Ukraine, Kyiv, Kiev
  United Arab Emirates: United Arab Emirates, UAE, Dubai, Abu Dhabi
  Venezuela: Venezuela, Caracas

# Postal codes count only in capitals and after a comma.
codes:
  "United States: north-east": CT ME MA NH RI VT NJ NY PA
  "United States: midwest": IL IN MI OH WI IA KS MN MO NE ND SD
  "United States: south": DE DC FL GA MD NC SC VA WV AL KY MS TN AR LA OK TX
  "United States: west": AZ CO ID MT NV NM UT WY AK CA HI OR WA
  Canada: ON QC BC AB

# These also mean places elsewhere, so any other name outranks them.
doubtful: punjab georgia AR CA CO DE GA ID IL IN MN TN WA
